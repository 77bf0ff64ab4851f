// Real browsers that can reach loopback addresses and nothing else.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { chromium, firefox } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";
import { lacks, requireProgram } from "./programs.js";

/** Chromium heeds only the last such list, so this one repeats those of Playwright's that matter here. */
const CHROMIUM_FEATURES_OFF = [
  "AimEnabled",
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "HttpsUpgrades",
  "MediaRouter",
  "NetworkTimeServiceQuerying",
  "OptimizationHints",
  "PaintHolding",
  "Translate",
  // These only cost time: an address bar that nobody sees, and new frames and processes for each page.
  "WebUIOmniboxAimPopup",
  "WebUIOmniboxPopup",
  "RenderDocument",
  "SpareRendererForSitePerProcess",
];

export const launchChromium = () =>
  chromium.launch({
    executablePath: requireProgram("chromium"),
    args: [
      "--disable-gpu",
      "--disable-software-rasterizer",
      `--disable-features=${CHROMIUM_FEATURES_OFF}`,
      "--js-flags=--no-opt --no-maglev",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });

/** Debian's own Firefox, over WebDriver BiDi. It calls its maker at start, so all but loopback goes to a proxy that refuses. */
async function launchFirefox() {
  const proxy = await serveOnLoopback(createServer(), (_, response) => response.writeHead(403).end());
  const browser = await firefox.launch({
    channel: "moz-firefox",
    executablePath: requireProgram("firefox-esr"),
    firefoxUserPrefs: {
      "network.proxy.type": 1,
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": proxy.port,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": proxy.port,
      "network.proxy.failover_direct": false,
      "network.proxy.allow_bypass": false,
      "network.dns.disabled": true,
      "network.trr.mode": 5,
      // The rest saves time: fewer processes, and no work on what nobody sees.
      "fission.autostart": false,
      "dom.ipc.processCount": 1,
      "dom.ipc.processPrelaunch.enabled": false,
      "extensions.webextensions.remote": false,
      "network.process.enabled": false,
      "browser.tabs.remote.separatePrivilegedContentProcess": false,
      "browser.newtab.preload": false,
      "browser.newtabpage.activity-stream.testing.shouldInitializeFeeds": false,
      "browser.ml.enable": false,
      "browser.cache.disk.enable": false,
      "places.history.enabled": false,
      "javascript.options.ion": false,
      "ui.prefersReducedMotion": 1,
      "ui.caretBlinkTime": 0,
      "layout.frame_rate": 20,
    },
  });
  return browser.on("disconnected", proxy.close);
}

export const BROWSERS = [
  { name: "Chromium", program: "chromium", launch: launchChromium },
  { name: "Firefox", program: "firefox-esr", launch: launchFirefox },
].filter(({ program }) => !lacks(program));

const DESKTOP = { width: 1280, height: 720 };

/**
 * Starts a browser for the enclosing suite. Returns a function that loads a page for one test. All pages use one tab,
 * since a new one costs more than most tests do.
 */
export function browserForSuite(launch) {
  let browser;
  let page;
  beforeAll(async () => {
    browser = await launch();
    page = await browser.newPage();
  });
  afterAll(() => browser?.close());

  return async function open(url, { viewport = DESKTOP, offline = false, reloads = true } = {}) {
    await page.setViewportSize(viewport);
    await page.context().setOffline(offline);
    onTestFinished(() => void page.removeAllListeners());
    const [requests, errors] = [[], []];
    page.on("request", (request) => requests.push(request.url()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on(
      "console",
      (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()),
    );
    if (reloads || page.url() !== url) await page.goto(url);
    return { page, requests, errors, text: () => page.locator("main").innerText() };
  };
}

const AXE_FILE = createRequire(import.meta.url).resolve("axe-core/axe.min.js");

/** Applies every rule of axe, or only those named. */
export async function accessibilityFaults(page, ...rules) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(readFileSync(AXE_FILE, "utf8"));
  const options = {
    // Describing the nodes that passed takes most of a run.
    resultTypes: ["violations"],
    // "region" is the slowest rule, and what it finds is never serious.
    ...(rules.length > 0 ? { runOnly: rules } : { rules: { region: { enabled: false } } }),
  };
  const violations = await page.evaluate(`axe.run(${JSON.stringify(options)}).then((run) => run.violations)`);
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}
