// Checks a report and its figures in headless Chromium. The argument is the results folder.
const assert = require("node:assert/strict");
const { existsSync, readdirSync } = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const folder = process.argv[2];
const url = (...parts) => pathToFileURL(path.join(folder, ...parts)).href;
const onPath = process.env.PATH.split(":").map((place) => path.join(place, "chromium"));

async function checkZoom(page) {
  const figure = page.locator("#cell-0-timeline");
  // Measures the figure on the screen, in pixels: the width of the power line, the start of the
  // timed phase, and the position of time 0 on the axis.
  const measure = () => figure.evaluate((element) => {
    const middle = (one) => one.getBoundingClientRect().x + one.getBoundingClientRect().width / 2;
    const ticks = [...element.querySelectorAll(".ticks text")].map((tick) => [+tick.textContent.replace("−", "-"), middle(tick)]);
    const [[first, from], [last, to]] = [ticks[0], ticks.at(-1)];
    const phase = element.querySelector(".phase.timed");
    const start = new DOMPoint(phase.x.baseVal.value, 0).matrixTransform(phase.getScreenCTM()).x;
    const { width } = element.querySelector("polyline").getBoundingClientRect();
    return { width, start, zero: from - (first * (to - from)) / (last - first), first };
  });
  const whole = await measure();
  await figure.getByText("Zoom in").click();
  const doubled = await measure();
  assert.ok(Math.abs(doubled.width / whole.width - 2) < 0.02, `${whole.width} became ${doubled.width}`);

  await figure.locator("svg.drawing").hover();
  await page.mouse.wheel(0, -100);
  await page.waitForFunction((width) => document.querySelector("#cell-0-timeline polyline").getBoundingClientRect().width > width, doubled.width * 1.2);
  const closer = await measure();
  const box = await figure.locator("svg.drawing").boundingBox();
  await page.mouse.down();
  await page.mouse.move(box.x + box.width / 2 - 100, box.y + box.height / 2);
  await page.mouse.up();
  const dragged = await measure();
  assert.ok(Math.abs(closer.start - dragged.start - 100) < 2, `${closer.start} became ${dragged.start}`);
  for (const { start, zero } of [whole, doubled, closer, dragged]) {
    assert.ok(Math.abs(start - zero) < 2, `the timed phase starts at ${start}, and the axis at ${zero}`);
  }
  await figure.getByText("Reset").click();
  assert.ok(Math.abs((await measure()).width - whole.width) < 1);
}

(async () => {
  // Chromium makes its own DNS lookups, although Playwright turns its background networking off.
  // This rule makes every lookup fail.
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND"];
  const browser = await chromium.launch({ executablePath: onPath.find(existsSync), args });
  const page = await browser.newPage();
  const [messages, requests] = [[], []];
  page.on("console", (message) => messages.push(message.text()));
  page.on("pageerror", (error) => messages.push(error.message));
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(url("report.html"));

  assert.equal(await page.locator("h2").first().textContent(), "Summary");
  assert.equal(await page.locator("#figures figure").count(), 5);
  // The model's name contains `<i>`, which the report must escape.
  assert.equal(await page.locator("#answer i").count(), 0);
  await checkZoom(page);
  await page.locator("#results a").last().click();
  await page.locator("#cell-3-latency").waitFor({ state: "visible" });

  const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  await page.setViewportSize({ width: 360, height: 740 });
  assert.equal(await overflow(), 0, "a phone would scroll sideways");
  await page.setViewportSize({ width: 718, height: 1000 });
  await page.emulateMedia({ media: "print" });
  assert.equal(await overflow(), 0, "an A4 page would cut something off");
  assert.ok(!(await page.getByText("Zoom in").first().isVisible()));
  assert.deepEqual(requests, [url("report.html")]);

  for (const file of readdirSync(path.join(folder, "figures"))) {
    await page.goto(url("figures", file));
    const cutOff = await page.evaluate(() => {
      const frame = document.documentElement.getBoundingClientRect();
      const isOutside = ({ left, right, bottom }) => left < frame.left || right > frame.right || bottom > frame.bottom;
      const texts = [...document.querySelectorAll("text")].filter((text) => isOutside(text.getBoundingClientRect()));
      return document.querySelector("parsererror") ? ["all"] : texts.map((text) => text.textContent);
    });
    assert.deepEqual(cutOff, [], file);
  }
  assert.deepEqual(messages, []);
  await browser.close();
})();
