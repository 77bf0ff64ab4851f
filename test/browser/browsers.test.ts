// Starting a browser takes seconds, so all the tests that need one run from this file.
import { describe } from "vitest";
import { BROWSERS, browserForSuite } from "../support/browser.js";
import { testAudits } from "./audit.js";
import { verifierIn } from "./driver.js";
import { testSite } from "./site.js";
import { testSingleFiles } from "./verifier.js";

describe.each(BROWSERS)("in $name", ({ name, launch }) => {
  const open = browserForSuite(launch);
  describe("the verifier", () => {
    testSingleFiles(verifierIn(open));
    testAudits(verifierIn(open), name);
  });
  describe("the site", () => testSite(open, name));
});
