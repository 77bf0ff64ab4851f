// The verifier page as a user works it: the saved file, with the network off.
import { pathToFileURL } from "node:url";
import { browserForSuite } from "../support/browser.js";
import { ROOT } from "../support/examples.js";

export const file = (name, content) => ({
  name,
  mimeType: "application/octet-stream",
  buffer: Buffer.from(content),
});

export const verifierForSuite = (launch) => verifierIn(browserForSuite(launch));

/** `open` is what `browserForSuite` returns. */
export function verifierIn(open) {
  return async function openVerifier(options = {}) {
    const opened = await open(pathToFileURL(`${ROOT}dist/verify.html`).href, {
      offline: true,
      reloads: false,
      ...options,
    });
    const { page } = opened;
    // The Clear button does the same. Loading the page again would double the time that most tests take.
    await page.evaluate(`document.querySelector("form").reset(), scrollTo(0, 0)`);

    /** Does something, waits for the result that it leads to, and reads that. */
    async function resultOf(action) {
      await page.evaluate(`document.querySelector("#result h2")?.setAttribute("data-seen", "")`);
      await action();
      // In the page, since Playwright's own waits look only every 100 to 500 ms.
      return page.evaluate(`(async () => {
        const result = document.querySelector("#result");
        while (!result.matches(":has(h2):not(:has([data-seen]))"))
          await new Promise((resolve) => setTimeout(resolve, 5));
        const texts = (selector) => [...result.querySelectorAll(selector)].map((each) => each.innerText);
        const heading = result.querySelector("h2");
        return { headline: heading.innerText, tone: heading.className, checks: texts(".checks .badge").join(), text: result.innerText };
      })()`);
    }
    const press = (name) => resultOf(() => page.getByRole("button", { name, exact: true }).click());
    const choose = (files, picker = "#files") => resultOf(() => page.setInputFiles(picker, files));
    async function fill(fields) {
      for (const [id, text] of Object.entries(fields)) await page.fill(`#${id}`, String(text));
    }
    return {
      ...opened,
      resultOf,
      press,
      choose,
      fill,
      verify: (fields = {}) => fill(fields).then(() => press("Verify")),
    };
  };
}
