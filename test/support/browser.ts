import { chromium } from "playwright-core";
import { requireProgram } from "./programs.js";

export const launchChromium = () =>
  chromium.launch({
    executablePath: requireProgram("chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
