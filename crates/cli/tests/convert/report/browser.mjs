// Uses the pages that mod.rs made, as a person would.
//
//     node browser.mjs NODE_MODULES CHROMIUM DIRECTORY

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [modules, executablePath, directory] = process.argv.slice(2);
const { chromium } = createRequire(import.meta.url)(join(modules, "playwright-core"));
const browser = await chromium.launch({
  executablePath,
  chromiumSandbox: process.getuid() !== 0,
  // The browser itself would look its maker's hosts up.
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
const page = await browser.newPage({ colorScheme: "light" });
// Only a hang should end a wait, not a busy machine.
page.setDefaultTimeout(180_000);
const [messages, requests, opened] = [[], [], []];
page.on("console", (it) => ["error", "warning"].includes(it.type()) && messages.push(it.text()));
page.on("pageerror", (it) => messages.push(it.stack));
page.on("request", (it) => requests.push(it.url()));

const text = (selector) => page.locator(selector).first().textContent();
const texts = (selector) => page.locator(selector).allTextContents();
const kernels = () => texts("#kernels .name");
const focus = () => page.evaluate(() => document.activeElement.textContent);

async function open(name) {
  opened.push(pathToFileURL(join(directory, name)).href);
  await page.goto(opened.at(-1));
  assert.deepEqual(messages, []);
}

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The timeline's pixels, once it has been drawn. */
function picture() {
  return page.evaluate(async () => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    return document.getElementById("slices").toDataURL();
  });
}

async function findingsAndCaveatsComeFirst() {
  const sections = ["Findings", "Comparison", "Timeline", "Kernels"];
  assert.deepEqual(await texts("section:not([hidden]) h2"), sections);
  assert.match(await text("#findings summary"), /^up to 18\.00 msThe GPU ran no .*simulated$/);
  assert.match(await text("#caveats"), /^Simulated\. .*Incomplete\. .*without being closed/);
  assert.match(await text("#comparison tbody tr"), /^solve<double>slower: fails\+99\.1%/);
}

async function namesStayText() {
  assert.equal(await page.title(), "<!--<script> · hsaprof");
  assert.equal(await page.locator("script, img").count(), 2);
  const names = await kernels();
  for (const name of [
    "</script><script>document.title='broken'</script>",
    "<!--<script>",
    `<img src=x onerror="document.title='broken'">`,
    "a\\u{2028}b\\u{202e}c\\u{a}\\",
    '"data here" /* script */ $&',
  ]) {
    assert.ok(names.includes(name), `${name} is not in ${names}`);
  }
  const long = page.locator("#kernels .name button", { hasText: /^x{55}…$/ });
  await long.press("Enter");
  assert.equal(await text("#kernels code"), "x".repeat(65536));
}

async function nothingSticksOutOfANarrowWindow() {
  await page.setViewportSize({ width: 360, height: 700 });
  await picture();
  const widths = await page.evaluate(() => {
    const parts = document.querySelectorAll("html, #kernel-card > .scroller");
    return [...parts].map((it) => it.scrollWidth - it.clientWidth);
  });
  assert.deepEqual(widths, [0, 0]);
  await page.setViewportSize({ width: 1280, height: 720 });
}

async function theTableSortsAndSearches() {
  assert.deepEqual((await kernels()).slice(0, 2), ["solve<double>", "blur"]);
  await page.locator("#kernels th button", { hasText: "Calls" }).press("Enter");
  assert.deepEqual((await kernels()).slice(0, 2), ["blur", "solve<double>"]);
  await press("Space");
  assert.deepEqual((await kernels()).slice(-2), ["solve<double>", "blur"]);
  assert.equal(await text("#kernels [aria-sort=ascending]"), "Calls");

  await press("/");
  await page.keyboard.type("mesh PHYSICS");
  assert.deepEqual(await kernels(), ["solve<double>"]);
  assert.equal(await text("#kernel-count"), "1 of 8 kernels, 10.04 ms in all");
}

async function theTimelineMovesByKeyboard() {
  const whole = await picture();
  await page.focus("#tracks");
  await press("+", "+");
  assert.equal(await text("#timeline-range"), "7.11 ms of 28.45 ms, from 10.67 ms");
  const zoomed = await picture();
  await press("ArrowRight");
  assert.equal(await text("#timeline-range"), "7.11 ms of 28.45 ms, from 12.09 ms");
  assert.equal(new Set([whole, zoomed, await picture()]).size, 3);
  await press("-", "-");
  assert.equal(await text("#timeline-range"), "All 28.45 ms");
  assert.equal(await picture(), whole);

  await press("n", "n");
  assert.equal(await text("#selection"), "solve<double> 1.00 ms from 3.00 ms · GPU 0, queue 0");
  await press("ArrowDown");
  assert.match(await text("#selection"), /^<\/script>.* 20\.00 ms .*Markers/);
  await press("ArrowUp", "Enter");
  assert.equal(await focus(), "solve<double>");
  assert.match(await text("#kernels .opened:has(.bars)"), /1\.00 ms.*1\.01 ms.*8 of 8/);
}

async function aFindingLeadsToItsGap() {
  await page.getByText("Show on the timeline").press("Enter");
  assert.equal(await text("#timeline-range"), "3.00 ms of 28.45 ms, from 500 µs");
  const box = await page.locator("#slices").boundingBox();
  await page.mouse.move(box.x + box.width - 20, box.y + 12);
  assert.match(await text("#selection"), /^solve<double> 1\.00 ms from 3\.00 ms/);
}

async function theThemeFollowsTheSystemAndTheButton() {
  const colour = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await colour();
  await page.emulateMedia({ colorScheme: "dark" });
  await page.waitForSelector("[data-theme=dark]");
  assert.notEqual(await colour(), light);
  await page.locator("#theme").press("Enter");
  assert.equal(await colour(), light);
}

async function aMillionDispatchesAreMergedAndSaidToBe() {
  await open("million.html");
  assert.match(await text("#figures"), /1,000,000.*2,400/);
  assert.match(await text("#caveats"), /merges events.*2000 kernels.*names are cut/);
  await page.locator("#kernels .more").press("Enter");
  assert.equal((await kernels()).length, 225);
  await page.focus("#tracks");
  const selections = [];
  for (let step = 0; step < 12; step++) {
    await press("n");
    selections.push(await text("#selection"));
  }
  assert.match(selections.join(), / and \d more, in all /);
}

async function otherKindsOfTraceOpen() {
  await open("empty.html");
  assert.deepEqual(await texts("#links a"), ["Findings"]);
  await open("untimed.html");
  assert.deepEqual(await texts("#links a"), ["Findings", "Kernels", "Counters"]);
  await page.fill("#counter-search", "sq_waves");
  assert.deepEqual(await texts("#counters td:last-child"), ["1,024", "1,024"]);
  await open("calls.html");
  assert.equal(await page.locator("#findings details").count(), 3);
}

try {
  await open("hsaprof-report.html");
  await findingsAndCaveatsComeFirst();
  await namesStayText();
  await nothingSticksOutOfANarrowWindow();
  await theTableSortsAndSearches();
  await theTimelineMovesByKeyboard();
  await aFindingLeadsToItsGap();
  await theThemeFollowsTheSystemAndTheButton();
  await aMillionDispatchesAreMergedAndSaidToBe();
  await otherKindsOfTraceOpen();
  assert.deepEqual(messages, []);
  assert.deepEqual(requests, opened);
} finally {
  await browser.close();
}
