// One style sheet for every page. It is inline and names only system fonts, because a page may load nothing else.

const BASE = `
:root {
  color-scheme: light dark;
  --paper: #fbfaf6; --card: #fff; --panel: #f2efe6; --ink: #1f1d1a; --faint: #5f5a50; --rule: #d6d0c2;
  --link: #1b4d86; --ok: #1c6537; --failed: #a3231b; --unchecked: #7a5200;
  --serif: Charter, "Iowan Old Style", Georgia, "Liberation Serif", serif;
  --sans: -apple-system, "Segoe UI", Roboto, "Helvetica Neue", "Liberation Sans", sans-serif;
  --mono: ui-monospace, Menlo, Consolas, "Liberation Mono", monospace;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --paper: #191817; --card: #1f1e1c; --panel: #282623; --ink: #ebe7de; --faint: #b0a99b; --rule: #45413a;
    --link: #93bdf0; --ok: #83d39d; --failed: #f59b92; --unchecked: #e8bf62;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  max-width: 54rem; margin: 0 auto; padding: 0 1.1rem 3rem; overflow-wrap: anywhere;
  background: var(--paper); color: var(--ink); font: 1rem/1.55 var(--sans);
}
body.wide { max-width: 80rem; }
h1, h2, h3, legend, .brand { font-family: var(--serif); line-height: 1.2; font-weight: 600; }
h1 { font-size: clamp(1.6rem, 5vw, 2.3rem); margin: .3rem 0 .7rem; }
h2 { font-size: 1.4rem; margin: 2.4rem 0 .8rem; padding-bottom: .3rem; border-bottom: 1px solid var(--rule); }
h3 { font-size: 1.15rem; margin: 1.5rem 0 .5rem; }
p, ul, ol { margin: .6rem 0; }
ul, ol { padding-left: 1.3rem; }
a { color: var(--link); text-underline-offset: .15em; }
:focus-visible { outline: 3px solid var(--link); outline-offset: 2px; }
code, pre, mark, .mono { font-family: var(--mono); font-size: .86em; }
pre { margin: .6rem 0; padding: .8rem; background: var(--panel); border-radius: 4px; overflow-x: auto; }
mark { padding: 0 .15em; border: 1px dotted; border-radius: 3px; background: var(--panel); color: var(--failed); }
header { display: flex; flex-wrap: wrap; align-items: center; min-height: 4rem; margin-bottom: 1.8rem; border-bottom: 3px double var(--rule); }
.brand { margin-right: auto; font-size: 1.3rem; color: var(--ink); text-decoration: none; }
nav { display: flex; flex-wrap: wrap; margin-inline: -.55rem; }
a.brand, nav a { display: inline-flex; align-items: center; min-height: 44px; }
nav a { justify-content: center; min-width: 44px; padding-inline: .55rem; }
footer { margin-top: 3rem; padding-top: 1rem; border-top: 1px solid var(--rule); }
.faint, footer, dt, th, .kicker { color: var(--faint); font-size: .9rem; }
.kicker { margin: 0; letter-spacing: .08em; text-transform: uppercase; }
.lede { max-width: 50rem; font: 1.2rem/1.45 var(--serif); }
.prose { display: block; white-space: pre-wrap; tab-size: 4; }
.address { display: block; margin-top: .4rem; font-size: .8rem; }
.unbroken { white-space: nowrap; }
.ok { color: var(--ok); } .failed { color: var(--failed); } .unchecked { color: var(--unchecked); }
.badge { display: inline-block; padding: 0 .6em; border: 1px solid; border-radius: 1em; font: 600 .82rem/1.55 var(--sans); white-space: nowrap; }
.badge.plain { color: var(--faint); }
.notice { margin: 1rem 0; padding: .6rem .9rem; border-left: 4px solid var(--unchecked); background: var(--panel); }
.notice.grave { border-color: var(--failed); }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(18rem, 100%), 1fr)); gap: 0 2.5rem; }
dl { display: grid; grid-template-columns: minmax(0, 1fr) minmax(0, 2.6fr); gap: .35rem 1.2rem; margin: .6rem 0; align-items: baseline; }
dd { margin: 0; }
/* Stacked accents must not climb over the lines around them. */
dd, dt, td > div, h1, blockquote { overflow: clip; overflow-clip-margin: .4em; }
table { width: 100%; border-collapse: collapse; }
th { text-align: left; font-weight: 400; overflow-wrap: normal; }
th, td { padding: .55rem .9rem .55rem 0; border-bottom: 1px solid var(--rule); vertical-align: top; }
tr > :last-child { padding-right: 0; }
td time, td .amount { white-space: nowrap; font-variant-numeric: tabular-nums; }
`;

const RECORDS = `
.overview { margin: 1.4rem 0; padding: .3rem 1.3rem .4rem; border: 1px solid var(--rule); border-top: 3px solid var(--ink); background: var(--card); }
.overview > dl { grid-template-columns: 9rem minmax(0, 1fr); gap: 0; margin: 0; align-items: stretch; }
.overview > dl > * { padding: .8rem 0; border-bottom: 1px solid var(--rule); }
.overview > dl > dt { font-weight: 600; line-height: 1.72; }
.overview dd > *, .overview dd .checks { margin: 0; }
.overview dd > * + * { margin-top: .3rem; }
.overview .checks li { padding: 0 0 .45rem; border: 0; }
.overview .checks strong { display: inline; }
.overview .checks strong::after { content: ". "; }
.overview .price { font: 700 1.6rem/1.1 var(--sans); font-variant-numeric: tabular-nums; }
.price + p { color: var(--faint); font-size: .9rem; }
blockquote { padding-left: .8rem; border-left: 3px solid var(--rule); font: 1.12rem/1.45 var(--serif); }
.timeline, .checks { margin: .8rem 0; padding: 0; list-style: none; }
.timeline > li { position: relative; margin-left: .45rem; padding: 0 0 1.1rem 1.4rem; border-left: 2px solid var(--rule); }
.timeline > li:last-child { border-color: transparent; }
.timeline > li::before { content: ""; position: absolute; top: .3rem; left: -.5rem; width: .9rem; height: .9rem; box-sizing: border-box; border: 2px solid var(--faint); border-radius: 50%; background: var(--paper); }
.timeline > .done::before { border: .45rem solid var(--ok); }
.timeline dl { margin: .2rem 0 0; row-gap: 0; font-size: .9rem; }
.timeline strong, .checks strong { display: block; }
.timeline strong::first-letter, .checks strong::first-letter, .checks li > :last-child::first-letter { text-transform: uppercase; }
.checks li { display: grid; grid-template-columns: 7.2rem minmax(0, 1fr); gap: .6rem; padding: .6rem 0; border-bottom: 1px solid var(--rule); align-items: baseline; }
.checks .badge { justify-self: start; }
figure { margin: .8rem 0; }
svg { width: 100%; max-width: 24rem; height: auto; font-size: 13px; }
svg text { fill: var(--ink); text-anchor: middle; }
svg .aside { fill: var(--faint); font-size: 11px; }
svg rect { fill: var(--panel); stroke: var(--faint); }
svg line { stroke: var(--faint); }
svg circle { fill: var(--paper); stroke: var(--faint); }
svg .spine { stroke: var(--ok); stroke-width: 2.5; }
svg .awaited { stroke-dasharray: 4 4; fill: var(--paper); }
`;

const REFERENCE = `
.contents { columns: 22rem; padding: 0; list-style: none; }
.contents a { display: block; padding: .2rem 0; }
.route { margin-top: 1.4rem; border-top: 1px solid var(--rule); }
.route h3 { margin-top: 1rem; }
.route dl { grid-template-columns: 9.5rem minmax(0, 1fr); }
dl.members { grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); }
.members dt, .route dt { color: var(--ink); font-size: 1rem; }
`;

const FORMS = `
label { display: block; margin: .9rem 0 .25rem; font-weight: 600; }
label span { display: block; font-weight: 400; line-height: 1.35; }
input, textarea, button { max-width: 100%; min-height: 44px; padding: .5rem .65rem; border: 1px solid var(--faint); border-radius: 4px; background: var(--card); color: var(--ink); font-size: 1rem; }
input, textarea { display: block; width: 100%; }
textarea { resize: vertical; }
button { cursor: pointer; font-family: inherit; }
button.primary { padding-inline: 1.3rem; border-color: var(--ink); background: var(--ink); color: var(--paper); font-weight: 600; }
button.link { padding: 0; border: 0; background: none; color: var(--link); font: inherit; text-align: left; text-decoration: underline; }
.row { display: flex; gap: .6rem; margin: .8rem 0; }
.row button { flex: none; }
.row.wrapping { flex-wrap: wrap; }
summary { padding: .6rem 0; color: var(--link); cursor: pointer; }
`;

const VERIFIER = `
.workbench { display: grid; grid-template-columns: minmax(0, 23rem) minmax(0, 1fr); gap: 0 3rem; align-items: start; }
.workbench fieldset { min-width: 0; margin: 1.6rem 0 0; padding: 0; border: 0; }
legend { width: 100%; padding: 0 0 .3rem; border-bottom: 1px solid var(--rule); font-size: 1.25rem; }
.drop { margin-top: .8rem; padding: .3rem 1rem .6rem; border: 2px dashed var(--faint); border-radius: 4px; background: var(--panel); }
/* The browser's own control would say "No file chosen" beside our list of files, so its label stands in for it. */
.picker { position: relative; display: inline-flex; align-items: center; min-height: 44px; margin: .4rem .4rem 0 0; padding: 0 .7rem; border: 1px solid var(--faint); border-radius: 4px; background: var(--card); font-weight: 400; }
.picker input { position: absolute; inset: 0; height: 100%; opacity: 0; cursor: pointer; }
.picker:has(:focus-visible) { outline: 3px solid var(--link); outline-offset: 2px; }
.chosen { margin: .4rem 0 0; padding: 0; list-style: none; font-size: .9rem; }
.chosen li { display: flex; flex-wrap: wrap; align-items: center; column-gap: .8rem; border-top: 1px solid var(--rule); }
.chosen bdi { flex: 1; }
.chosen input { margin-bottom: .5rem; }
.actions { position: sticky; top: 0; z-index: 1; padding: .7rem 0; margin: .2rem 0 -.7rem; background: var(--paper); }
html:has(.actions) { scroll-padding-top: 4.5rem; }
.outcome { margin-top: 1.6rem; }
#result { outline: 0; }
/* On a phone the form fills the screen, and the place for the result is far below it. */
#progress { position: fixed; inset: auto 0 0; z-index: 2; margin: 0; padding: .8rem 1.1rem; border-top: 1px solid var(--faint); background: var(--panel); text-align: center; }
#progress:empty { display: none; }
#result > h2:first-child, #welcome h2 { margin-top: 0; }
#stale { position: sticky; top: 0; z-index: 1; margin-top: 0; }
#result.stale { --ok: var(--faint); --failed: var(--faint); --unchecked: var(--faint); }
`;

const AUDIT = `
.audit { font-size: .9rem; line-height: 1.4; }
.audit caption { padding: .4rem 0; color: var(--faint); text-align: left; }
.audit caption span:not(:first-child) { margin-left: .8rem; }
.audit th { vertical-align: bottom; }
.audit tr > :first-child { padding-left: .5rem; }
.audit td:nth-child(2) { width: 100%; }
.audit .badge { padding-block: .1em; border-radius: .7em; line-height: 1.3; text-align: center; white-space: normal; }
.audit td:is(:first-child, :last-child) { overflow-wrap: normal; }
.audit td time { white-space: normal; }
.audit .file { font-family: var(--mono); font-size: .8rem; }
.audit .file button { min-height: 24px; }
.audit .figure { text-align: right; overflow-wrap: normal; }
.audit .check { padding-inline: .2rem; text-align: center; }
.audit td.check { font-weight: 700; }
.audit th.check span { writing-mode: vertical-rl; rotate: 180deg; }
.audit tr > :last-child { padding-left: .8rem; }
.audit dl { margin: .3rem 0 0; row-gap: 0; }
.audit dl > * { margin-bottom: 0; font-size: .9em; }
.audit td .amount { white-space: normal; }
.audit .reason { margin-top: .15rem; color: var(--faint); }
.audit .is-failed { background: color-mix(in srgb, var(--failed) 8%, var(--paper)); print-color-adjust: exact; }
.audit .is-failed .reason { color: var(--failed); }
`;

const NARROW = `
@media (max-width: 60rem) { .workbench { display: block; } }
@media screen and (max-width: 40rem) {
  dl, .overview > dl, .route dl, dl.members { grid-template-columns: minmax(0, 1fr); gap: 0; }
  dd { margin-bottom: .55rem; }
  .checks li { display: flow-root; }
  .checks .badge { float: right; margin-left: .6rem; }
  .overview .checks strong { display: block; }
  .overview .checks strong::after { content: none; }
  .overview { padding-inline: .9rem; }
  .overview > dl > dt { padding-bottom: 0; border: 0; }
  .overview > dl > dd { margin: 0; padding-top: .1rem; }
  .audit thead, .audit td:empty, .stacking thead { display: none; }
  .audit tr { display: flex; flex-wrap: wrap; gap: .2rem .8rem; padding: .7rem .5rem; border-bottom: 1px solid var(--rule); }
  .audit tbody tr[class] > td { width: 100%; padding: 0; border: 0; text-align: left; }
  .audit tbody tr[class] > .check { width: auto; }
  .audit td.check::before { content: attr(data-label) " "; font-weight: 400; }
  .audit .file button { min-height: 44px; }
  .stacking tr { display: block; padding: .6rem 0; border-bottom: 1px solid var(--rule); }
  .stacking td { display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); gap: .5rem; padding: .1rem 0; border: 0; align-items: baseline; }
  .stacking td::before { content: attr(data-label); color: var(--faint); font-size: .9rem; }
  .stacking td time { white-space: normal; }
  .stacking a, .contents a, a.more { padding-block: .75rem; }
}
`;

const PRINT = `
@media screen { .print-only { display: none; } }
@page { margin: 18mm 16mm; @bottom-right { content: "Page " counter(page) " of " counter(pages); font: 8pt sans-serif; } }
@media print {
  :root { --paper: #fff; --panel: #fff; --ink: #000; --link: #000; font-size: 10pt; }
  body, body.wide { max-width: none; padding: 0; }
  header { min-height: 0; margin-bottom: 1rem; }
  dl { row-gap: .15rem; }
  h2 { margin-top: 1.4rem; }
  nav, form, .screen-only { display: none; }
  .workbench { display: block; }
  a { text-decoration: none; }
  h2, h3 { break-after: avoid; }
  li, tr, figure, pre { break-inside: avoid; }
  pre { font-size: 7.5pt; white-space: pre-wrap; }
  .audit { font-size: 8pt; }
  .audit .file, .audit .badge, .audit .faint { font-size: 7pt; }
  pre, .notice { border: 1px solid var(--faint); }
}
`;

export const STYLE = [BASE, RECORDS, REFERENCE, FORMS, VERIFIER, AUDIT, NARROW, PRINT].join("");
