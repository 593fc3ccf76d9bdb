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
page.on(
  "console",
  (line) => ["error", "warning"].includes(line.type()) && messages.push(line.text()),
);
page.on("pageerror", (error) => messages.push(error.stack));
page.on("request", (request) => requests.push(request.url().split("#")[0]));

const text = (selector) => page.locator(selector).first().textContent();
const texts = (selector) => page.locator(selector).allTextContents();
const kernels = () => texts("#kernels .name");
const focus = () => page.evaluate(() => document.activeElement.textContent);

const click = (name, within = "body") =>
  page.locator(within).getByRole("button", { name, exact: true }).first().click();

/** As from a link: the page is loaded anew, even if it is open. */
async function open(name, hash = "") {
  opened.push(pathToFileURL(join(directory, name)).href);
  await page.goto("about:blank");
  await page.goto(opened.at(-1) + hash);
  assert.deepEqual(messages, []);
}

/** A run of changes reaches the address a moment later. */
function addressHas(key, value) {
  const has = ([key, value]) => new URLSearchParams(location.hash.slice(1)).get(key) === value;
  return page.waitForFunction(has, [key, value]);
}

async function goBack() {
  await page.evaluate(
    () =>
      new Promise((done) => {
        addEventListener("popstate", () => done(), { once: true });
        history.back();
      }),
  );
}

/** The opacity, from 0 to 1, of the timeline at `y` and about that fraction of its plot's width. */
async function opacityAt(fraction, y) {
  await picture();
  const read = ([fraction, y]) => {
    const canvas = document.getElementById("slices");
    const x = 156 + fraction * (canvas.width - 156);
    // The browser warns of repeated reading from the page's own canvas.
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(x - 2, y, 5, 1);
    // The median, since a line of the grid may lie there.
    return data.filter((_, at) => at % 4 === 3).sort()[2] / 255;
  };
  return page.evaluate(read, [fraction, y]);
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

async function theVerdictFindingsAndCaveatsComeFirst() {
  const sections = ["Comparison", "Findings", "Timeline", "Kernels", "Groups"];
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
    return [...parts].map((part) => part.scrollWidth - part.clientWidth);
  });
  assert.deepEqual(widths, [0, 0]);
  await page.setViewportSize({ width: 1280, height: 720 });
}

async function theTableSortsAndSearches() {
  assert.deepEqual((await kernels()).slice(0, 2), ["solve<double>", "blur"]);
  await page.locator("#kernels th button", { hasText: "Calls" }).first().press("Enter");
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
  await page.locator("#findings").getByText("Show on the timeline").press("Enter");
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

async function namesStayTextInTheAddress() {
  const name = '"data here" /* script */ $&';
  await open("hsaprof-report.html");
  await page.fill("#search", "$& /*");
  await click(name, "#kernels");
  await open("hsaprof-report.html", new URL(page.url()).hash);
  assert.equal(await page.inputValue("#search"), "$& /*");
  assert.deepEqual([await kernels(), await focus()], [[name], name]);

  const markup = encodeURIComponent("<img src=x>");
  const keys = ["at", "kernel", "search", "by", "step", "finding", "highlight", "from", "event"];
  await open("job.html", `#${keys.map((key) => `${key}=${markup}`).join("&")}`);
  assert.equal(await page.inputValue("#search"), "<img src=x>");
  assert.equal(await page.locator("img").count(), 0);
  await open("job.html", "#step=99&finding=99&process=9&event=99.0&from=9&to=1&by=constructor&%");
  assert.ok(await page.locator("#mark").isHidden());
}

async function theStepComesFirstAndOpensOnTheTimeline() {
  await open("job.html");
  assert.equal(await text("#links a"), "Steps");
  assert.match(await text("#steps h3"), /^30 steps, by the range "<b>step<\/b>.*median 10\.00 ms/);
  assert.match(await text("#steps .parts"), /^6\.00 ms \(60%\) compute4\.00 ms \(40%\) commun/);
  await page.selectOption("#step-process", { label: "rank 1: 10.00 ms" });
  assert.match(await text(".slow-steps li"), /^Step 20 310\.00 ms \w/);
  await page.locator(".step-plot .slow").click();
  assert.match(await text("#mark"), /^Step 20 of rank 1 took 310\.00 ms · \w/);
  assert.equal(await text("#timeline-range"), "465.00 ms of 800.00 ms, from 323 ms");
  await click("Next step");
  assert.match(await text("#mark"), /^Step 21 of rank 1 took 10\.00 ms/);
  await page.focus(".step-plot");
  await press("Home", "ArrowRight", "Enter");
  assert.match(await text("#mark"), /^Step 1 of rank 1 /);
}

async function kernelsAreGrouped() {
  const rows = () => texts("#groups tbody tr");
  assert.match((await rows()).join(), /^gemm360\.00 ms.*,communication239\.94 ms.*,other/);
  await click("Stream");
  assert.match((await rows()).join(), /^Stream 1361\.20 ms.*,Stream 2239\.94 ms/);
  await click("Range");
  assert.match((await rows())[0], /^<b>step<\/b> \d+20\.00 ms/);
  await click("Shape");
  await page.locator("#groups .name button").first().click();
  assert.equal(await focus(), "ncclDevKernel_Generic");
}

async function reloadAndBackKeepThePlace() {
  const place = async () => [
    await text("#timeline-range"),
    await text("#selection"),
    await page.inputValue("#search"),
    await texts("#kernels [aria-expanded=true]"),
  ];
  await open("job.html");
  const places = [await place()];
  await page.focus("#tracks");
  await press("+", "+", "n");
  await addressHas("from", "300000000");
  await addressHas("event", "0.2010");
  places.push(await place());
  await page.fill("#search", "gem");
  places.push(await place());
  await click("gemm", "#kernels");
  const last = await place();
  assert.deepEqual(last.slice(2), ["gem", ["gemm"]]);
  assert.match(last[1], /^gemm 6\.00 ms/);

  await page.reload();
  opened.push(opened.at(-1));
  assert.deepEqual(await place(), last);
  while (places.length) {
    await goBack();
    assert.deepEqual(await place(), places.pop());
  }
}

/** In job.html, the middles of each rank's lanes for streams 1 and 2. */
const LANES = [
  [38, 65],
  [143, 170],
];

async function aFindingMarksItsOwnProcess() {
  await open("job.html");
  for (const finding of await page.locator("#findings details").all()) {
    assert.ok((await finding.locator(".link").count()) > 0, await finding.textContent());
  }
  await page
    .locator("#findings details", { hasText: "ran no kernel" })
    .first()
    .getByText("Show on the timeline")
    .click();
  assert.equal(await text("#timeline-range"), "450.00 ms of 800.00 ms, from 331 ms");
  assert.equal(await opacityAt(0.6, LANES[0][0]), 0);
  assert.ok((await opacityAt(0.6, LANES[1][0])) > 0);
}

async function theKeysStayNearTheView() {
  await open("job.html", "#at=timeline&process=1&step=20&from=403000000&to=413000000");
  const range = await text("#timeline-range");
  await press("n");
  assert.match(
    await text("#selection"),
    /^gemm 6\.00 ms from 400\.00 ms · GPU 0, stream 1 · Rank 1/,
  );
  await press("n");
  assert.match(await text("#selection-note"), /^The next event is 297\.00 ms from the view/);
  // Stream 2 has nothing in view.
  await press("ArrowDown");
  assert.match(await text("#selection"), /^<b>step<\/b> 20 .*Rank 1/);
  await press("ArrowDown", "ArrowUp");
  assert.match(await text("#selection"), /^gemm .*Rank 1/);
  assert.equal(await text("#timeline-range"), range);
  await press("Shift+N");
  assert.match(await text("#selection"), /^gemm 6\.00 ms from 710\.00 ms/);
  assert.notEqual(await text("#timeline-range"), range);
}

async function shadeAndShareFollowHowBusyTheGpuIs() {
  await open("job.html", "#at=timeline&from=0&to=200000000");
  assert.equal(await text("#timeline-busy"), "GPUs busy 0.3% of the view");
  const faint = await opacityAt(0.52, LANES[0][0]);
  assert.ok(faint > 0 && faint < 0.2, String(faint));
  await open("job.html", "#at=timeline&from=400000000&to=500000000");
  assert.equal(await text("#timeline-busy"), "GPUs busy 6% to 100% of the view");
  assert.equal(await opacityAt(0.03, LANES[0][0]), 1);
  assert.match(await page.locator("#host-notice").innerText(), /^Host activity was not recorded,/);
  assert.match(await text("#unchecked"), /what the host does in gaps \(record with --hip-trace\)/);
}

async function eventsAndKernelsLeadToEachOther() {
  await page.locator("#slices").click({ position: { x: 170, y: LANES[1][0] } });
  await click("Show the kernel", "#timeline");
  assert.equal(await focus(), "gemm");
  await click("Show the other 7", "#kernels");
  assert.equal(await page.locator("#kernels .shapes tbody tr").count(), 12);
  await click("Show on the timeline", "#kernels");
  assert.match(await text("#mark"), /^gemm stands out/);
  await click("Longest call");
  assert.match(await text("#selection"), /^gemm 6\.00 ms/);
  assert.match(await text("#timeline-range"), /^9\.00 ms of/);
}

async function theFlameGraphZoomsAndLeadsToKernels() {
  const frames = () => texts("#flame button");
  const hostile = `<img src=x onerror="document.title='broken'"> (app/model.py:30)`;
  const outer = ["All kernels", "main (app/train.py:10)"];
  await open("stacks.html");
  assert.deepEqual(await frames(), [...outer, "gemm", hostile, "fill"]);
  await click("Frameworks too");
  await click("linear (torch/nn.py:20)");
  await open("stacks.html", new URL(page.url()).hash);
  assert.deepEqual(await frames(), [...outer, "linear (torch/nn.py:20)", "gemm"]);
  await page.locator("#flame .chosen").focus();
  assert.match(await text("#flame-line"), /3\.00 ms, 75% of all, in 1 call$/);
  await click("gemm", "#flame");
  assert.match(await text("#kernels .callers tbody"), /train\.py:10, in main13\.00 ms/);
}

async function graphsHaveTheirNodesAndCollectivesTheirWaiting() {
  const cells = async (row) => (await texts(`${row} > td`)).join("|");
  await open("server.html");
  const graph = "#graph-card > .scroller > table > tbody > tr:first-child";
  assert.equal(await cells(graph), "Graph 1 of rank 1|18.00 µs|3|2|7.00 µs|7.00 µs");
  assert.equal(await cells(".nodes tr:last-child"), "fill|1|3.00 µs|1.00 µs|1.00 µs|1.00 µs");
  assert.equal(
    await cells("#collectives tr"),
    "AllReduce|976.56 KiB|2|15.00 ms|6|2.50 ms|0.40 GB/s|60%|1|1.00 GB/s",
  );
  await nothingSticksOutOfANarrowWindow();
  await click("gemm", "#graphs");
  await addressHas("kernel", "gemm");
}

async function aPhoneShowsTheVerdictAndWhatIsNewOrGone() {
  await page.setViewportSize({ width: 400, height: 700 });
  await open("versions.html");
  assert.match(await text("#comparison h3"), /^Slower/);
  const verdicts = (await texts("#comparison td .tag")).slice(0, 4);
  assert.deepEqual(verdicts, ["slower: fails", "slower: fails", "new", "gone"]);
  const gone = await page.locator("#comparison .gone").boundingBox();
  assert.ok(gone.y + gone.height < 700 && gone.x + gone.width < 400, JSON.stringify(gone));
  await open("job.html", "#step=20&process=1&by=shape&kernel=gemm");
  await nothingSticksOutOfANarrowWindow();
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
  assert.deepEqual(await texts("#links a"), ["Findings", "Kernels", "Groups", "Counters"]);
  await page.fill("#counter-search", "sq_waves");
  assert.deepEqual(await texts("#counters td:last-child"), ["1,024", "1,024"]);
  await open("calls.html");
  assert.equal(await page.locator("#findings details").count(), 3);
  assert.ok(await page.locator("#host-notice").isHidden());
}

async function aPointOfTheRooflineLeadsToItsVerdictAndCounters() {
  await open("mixbench.html");
  assert.match((await texts("#roofline text.roof")).join(), /^memory, 1,407 GB\/s,valu_f/);
  assert.ok((await page.locator("#roofline circle").count()) > 100);
  await page.locator("#roofline circle").last().press("Enter");
  assert.match(await text("#kernels .panel summary"), /^Bound by the vector ALUs, busy for/);
  assert.equal(await text("#kernels .units b"), "VALU");

  const pager = ".own-counters .pager span";
  assert.match(await text(pager), /^1–12 of 1,003 counters$/);
  await click("Next", ".own-counters");
  assert.match(await text(pager), /^13–24 of /);
  await page.fill(".own-counters input", "sq_lds_bank_conflict");
  const [name, , unit, meaning] = await texts(".own-counters tbody td");
  assert.deepEqual([name, unit], ["SQ_LDS_BANK_CONFLICT", "cycles"]);
  assert.match(meaning, /bank conflict/);
  await nothingSticksOutOfANarrowWindow();
}

async function correctedRegistersAreSaidToBe() {
  await open("corrected.html");
  await page.locator("#kernels .name button").first().click();
  assert.match((await texts("#kernels .bound")).join(), /\* Corrected to twice/);
}

try {
  await open("hsaprof-report.html");
  await theVerdictFindingsAndCaveatsComeFirst();
  await namesStayText();
  await nothingSticksOutOfANarrowWindow();
  await theTableSortsAndSearches();
  await theTimelineMovesByKeyboard();
  await aFindingLeadsToItsGap();
  await theThemeFollowsTheSystemAndTheButton();
  await namesStayTextInTheAddress();
  await theStepComesFirstAndOpensOnTheTimeline();
  await kernelsAreGrouped();
  await reloadAndBackKeepThePlace();
  await aFindingMarksItsOwnProcess();
  await theKeysStayNearTheView();
  await shadeAndShareFollowHowBusyTheGpuIs();
  await eventsAndKernelsLeadToEachOther();
  await theFlameGraphZoomsAndLeadsToKernels();
  await graphsHaveTheirNodesAndCollectivesTheirWaiting();
  await aPhoneShowsTheVerdictAndWhatIsNewOrGone();
  await aMillionDispatchesAreMergedAndSaidToBe();
  await otherKindsOfTraceOpen();
  await aPointOfTheRooflineLeadsToItsVerdictAndCounters();
  await correctedRegistersAreSaidToBe();
  assert.deepEqual(messages, []);
  assert.deepEqual(requests, opened);
} finally {
  await browser.close();
}
