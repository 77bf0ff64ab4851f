import { expect, test } from "vitest";
import { decideByCommand } from "../../src/cli/decide-command.js";

const decide = (command) =>
  decideByCommand(command, new AbortController().signal)({ counterparty: "$(a.example)" });
const printing = (text, status) => `printf '%s' '${text}'; exit ${status}`;

test.each([
  ["true", true],
  ["grep -qF '$(a.example)'", true],
  ["sleep 1 & exit 0", true],
  ["false", false],
  [printing("Too little.\r\n", 1), "Too little."],
  [printing('{"why": "stock"}', 3), '{"why": "stock"}'],
  [printing("true", 1), "true"],
  [printing('\uFEFF{\r\n "defer": true}\r\n', 1), { defer: true }],
  [
    printing('{"counter": {"amount": "480.00"}, "reason": "No less."}', 1),
    { counter: { amount: "480.00" }, reason: "No less." },
  ],
])("%j decides %j", async (command, decision) => {
  expect(await decide(command)).toEqual(decision);
});

test.each([
  ["exit 1", "exited 1 and printed no reason"],
  [printing(" \n", 2), "exited 2 and printed no reason"],
  ["no-such-program 2>/dev/null", "could not run"],
  ["echo No.; kill -9 $$", "was killed"],
  [printing('{"defer": true}', 0), "must exit 1"],
  [printing('{"counter": {"amount": "480.00"}}', 0), "must exit 1"],
  [printing('{"counter": {"amount"', 1), "broken JSON"],
  [printing('Checking stock.\n{"defer": true}', 1), "among other text"],
  [printing('```json\n{"counter": {"amount": "480.00"}}\n```', 1), "among other text"],
  [printing("{ defer: true }", 0), "broken JSON"],
  [printing('{"counter": "480.00"}', 1), "/counter must be an object"],
  [printing('{"defer": false}', 1), "/defer must be true"],
])("%j decides nothing", async (command, why) => {
  await expect(decide(command)).rejects.toThrow(why);
});

test("an empty command, which a shell would take for a yes, is refused", () => {
  expect(() => decide(" ")).toThrow("--decide needs a command");
});
