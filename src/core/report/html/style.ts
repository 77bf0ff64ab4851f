export const STYLE = `
:root {
  color-scheme: light dark;
  --paper: #fbfaf6; --panel: #f2efe6; --ink: #1f1d1a; --faint: #5f5a50; --rule: #d6d0c2;
  --link: #1b4d86; --ok: #1c6537; --failed: #a3231b; --unchecked: #7a5200;
  --serif: Charter, "Iowan Old Style", Georgia, "Liberation Serif", serif;
  --mono: ui-monospace, Menlo, Consolas, "Liberation Mono", monospace;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --paper: #191817; --panel: #252320; --ink: #ebe7de; --faint: #b0a99b; --rule: #45413a;
    --link: #93bdf0; --ok: #83d39d; --failed: #f59b92; --unchecked: #e8bf62;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  max-width: 52rem; margin: 0 auto; padding: 0 1.1rem 3rem; overflow-wrap: anywhere;
  background: var(--paper); color: var(--ink); font: 1rem/1.55 system-ui, "Liberation Sans", sans-serif;
}
h1, h2, h3, .brand { font-family: var(--serif); line-height: 1.2; font-weight: 600; }
h1 { font-size: clamp(1.55rem, 5vw, 2.2rem); margin: .3rem 0 .7rem; }
h2 { font-size: 1.35rem; margin: 2.3rem 0 .8rem; padding-bottom: .3rem; border-bottom: 1px solid var(--rule); }
h3 { font-size: 1.1rem; margin: 1.5rem 0 .5rem; }
p, ul { margin: .6rem 0; }
ul { padding-left: 1.2rem; }
a { color: var(--link); text-underline-offset: .15em; }
:focus-visible { outline: 3px solid var(--link); outline-offset: 2px; }
code, pre, textarea, .mono { font-family: var(--mono); font-size: .86em; }
pre { margin: .6rem 0; padding: .8rem; background: var(--panel); border-radius: 4px; white-space: pre-wrap; }
header { display: flex; flex-wrap: wrap; gap: .4rem 1.4rem; align-items: baseline; padding: 1.1rem 0; margin-bottom: 1.8rem; border-bottom: 3px double var(--rule); }
.brand { margin-right: auto; font-size: 1.3rem; color: var(--ink); text-decoration: none; }
nav { display: flex; gap: 1.2rem; }
footer { margin-top: 3rem; padding-top: 1rem; border-top: 1px solid var(--rule); }
.faint, footer, dt, th, .kicker { color: var(--faint); font-size: .9rem; }
.kicker { margin: 0; letter-spacing: .08em; text-transform: uppercase; }
.lede { font: 1.2rem/1.45 var(--serif); }
.ok { color: var(--ok); } .failed { color: var(--failed); } .unchecked { color: var(--unchecked); }
.badge { display: inline-block; padding: 0 .55em; border: 1px solid; border-radius: 1em; font-size: .85rem; font-weight: 600; white-space: nowrap; }
.notice { margin: 1rem 0; padding: .6rem .9rem; border-left: 4px solid var(--unchecked); background: var(--panel); }
.notice.grave { border-color: var(--failed); }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(18rem, 100%), 1fr)); gap: 0 2.5rem; }
dl { display: grid; grid-template-columns: minmax(0, 14rem) minmax(0, 1fr); gap: .35rem 1.2rem; margin: .6rem 0; align-items: baseline; }
dd { margin: 0; }
/* Stacked accents must not climb over the lines around them. */
dd, dt, td, h1 { overflow: clip; overflow-clip-margin: .4em; }
table { width: 100%; border-collapse: collapse; }
th { text-align: left; font-weight: 400; overflow-wrap: normal; }
th, td { padding: .45rem .8rem .45rem 0; border-bottom: 1px solid var(--rule); vertical-align: baseline; }
.timeline, .checks { margin: .8rem 0; padding: 0; list-style: none; }
.timeline li { position: relative; margin-left: .45rem; padding: 0 0 1.1rem 1.4rem; border-left: 2px solid var(--rule); }
.timeline li:last-child { border-color: transparent; }
.timeline li::before { content: ""; position: absolute; top: .3rem; left: -.5rem; width: .9rem; height: .9rem; box-sizing: border-box; border: 2px solid var(--faint); border-radius: 50%; background: var(--paper); }
.timeline .done::before { border: .45rem solid var(--ok); }
.timeline strong, .checks strong { display: block; }
.checks li { display: grid; grid-template-columns: 7rem minmax(0, 1fr); gap: .6rem; padding: .6rem 0; border-bottom: 1px solid var(--rule); align-items: baseline; }
.checks .badge { justify-self: start; }
.contents { columns: 20rem; }
.route { margin-top: 1.4rem; border-top: 1px solid var(--rule); }
.route h3 { margin-top: 1rem; }
.route dl { grid-template-columns: 4rem minmax(0, 1fr); }
figure { margin: .8rem 0; }
svg { width: 100%; max-width: 24rem; height: auto; font-size: 13px; }
svg text { fill: var(--ink); text-anchor: middle; }
svg .aside { fill: var(--faint); font-size: 11px; }
svg rect { fill: var(--panel); stroke: var(--faint); }
svg line { stroke: var(--faint); }
svg circle { fill: var(--paper); stroke: var(--faint); }
svg .spine { stroke: var(--ok); stroke-width: 2.5; }
svg .awaited { stroke-dasharray: 4 4; fill: var(--paper); }
label { display: block; margin: .9rem 0 .2rem; font-weight: 600; }
label span { display: block; font-weight: 400; }
input, textarea, button { max-width: 100%; padding: .5rem .65rem; border: 1px solid var(--faint); border-radius: 4px; background: var(--paper); color: var(--ink); font-size: 1rem; }
input, textarea { width: 100%; }
textarea { font-size: .85rem; resize: vertical; }
button { cursor: pointer; font-family: inherit; }
button.primary { padding-inline: 1.3rem; border-color: var(--ink); background: var(--ink); color: var(--paper); font-weight: 600; }
.row { display: flex; gap: .6rem; margin: .8rem 0; }
.row button { flex: none; }
.row.wrapping { flex-wrap: wrap; }
.drop { padding: 1.2rem; border: 2px dashed var(--faint); background: var(--panel); }
summary { margin: .8rem 0; color: var(--link); cursor: pointer; }
@media (max-width: 36rem) {
  dl, .checks li { grid-template-columns: minmax(0, 1fr); gap: 0; }
  dd { margin-bottom: .55rem; }
  .wide-only { display: none; }
}
@media screen { .print-only { display: none; } }
@media print {
  :root { --paper: #fff; --panel: #fff; --ink: #000; --link: #000; }
  body { max-width: none; padding: 0; font-size: 10.5pt; }
  dl { grid-template-columns: minmax(0, 1fr) minmax(0, 2.6fr); gap: .15rem 1rem; }
  h2 { margin-top: 1.3rem; }
  nav, form, .screen-only { display: none; }
  a { text-decoration: none; }
  h2, h3 { break-after: avoid; }
  li, tr, figure, pre { break-inside: avoid; }
  pre, .notice { border: 1px solid var(--faint); }
}
`;
