// One user's visit, in order: each test goes on from the last.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { after, test } from "node:test";
import { launch, password, url } from "./browser.ts";

const markup = "<img src=x onerror=alert(1)>";

const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
const page = await context.newPage();
after(() => browser.close());

const mishaps: string[] = [];
page.on("pageerror", (error) => mishaps.push(String(error.stack)));
page.on("console", (message) => message.text().includes("Content Security Policy") && mishaps.push(message.text()));
page.on("request", (request) => request.url().startsWith(url) || mishaps.push(`a request to ${request.url()}`));

const button = (name: string) => page.getByRole("button", { name, exact: true });
const cell = (name: string) => page.getByRole("gridcell", { name, exact: true });
const editor = page.getByRole("textbox", { name: "SQL" });
const visit = (name: string) => page.getByRole("navigation").getByRole("link", { name }).click();
const settled = () => page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });

async function write(sql: string) {
  await editor.press("Control+a");
  await editor.press("Backspace");
  await page.keyboard.insertText(sql);
}

async function start(sql: string, keys = "Control+Shift+Enter") {
  await write(sql);
  await Promise.all([page.waitForRequest(/\/run$/), editor.press(keys)]);
}

async function run(sql: string, keys?: string) {
  await start(sql, keys);
  await button("Run").waitFor();
}

void test("logs in", async () => {
  await page.goto(url);
  await page.getByLabel("User").fill("admin");
  await page.getByLabel("Password").fill("wrong");
  await button("Log in").click();
  await page.getByRole("alert").getByText("password authentication failed").waitFor();
  await page.getByLabel("Password").fill(password);
  await button("Log in").click();
  await editor.waitFor();
  assert.equal(await page.evaluate(() => document.cookie), "");
});

void test("runs the statement at the cursor, and marks an error where it is", async () => {
  await run("CREATE TABLE sale AS SELECT n, n % 3 AS shelf, n * 2 AS amount FROM generate_series(1, 3000) g (n)");
  await run("DROP TABLE sale;\nSELECT '😀', amuont FROM sale", "Control+Enter");
  assert.equal(await page.locator(".cm-lintRange-error").textContent(), "amuont");
  await button("Line 2, column 13").waitFor();
});

void test("completes from the schema", async () => {
  await button("sale").waitFor();
  await write("SELECT * FROM sale WHERE ");
  await page.keyboard.type("amo");
  await page.getByRole("option", { name: /^amount/ }).click();
  assert.equal(await editor.textContent(), "SELECT * FROM sale WHERE amount");
});

void test("keeps few of a result's rows in the page", async () => {
  await run("SELECT * FROM sale ORDER BY n");
  await cell("4").first().click();
  await page.keyboard.press("Control+End");
  await cell("6000").waitFor();
  assert.ok((await page.getByRole("row").count()) < 60);
});

void test("draws a chart and opens a plan", async () => {
  await run("SELECT 'Shelf ' || shelf AS shelf, sum(amount) AS total FROM sale GROUP BY 1 ORDER BY 1");
  await button("Chart").click();
  await page.getByRole("figure", { name: "total by shelf" }).locator(".u-over").hover();
  await page.locator(".u-legend", { hasText: /Shelf 1.*2,999,000/ }).waitFor();
  await button("Path").click();
  await page.getByRole("figure", { name: "Path of the statement" }).getByText("3 rows").waitFor();
  await button("Rows").first().click();
  await button("Explain").click();
  await page.locator("pre.plan", { hasText: "sale" }).waitFor();
});

void test("cancels a query in the editor and on the Activity page", async () => {
  await start("SELECT pg_sleep(600)");
  await button("Cancel").click();
  await page.getByRole("alert").getByText("57014").waitFor();
  await start("SELECT pg_sleep(601) FROM sale");
  await visit("Activity");
  await page.getByRole("row", { name: /pg_sleep\(601\)/ }).getByRole("button", { name: "Cancel" }).click();
  await visit("Editor");
  await page.getByRole("alert").getByText("pg_cancel_backend").waitFor();
});

void test("resumes and suspends a group", async () => {
  await run(`CREATE COMPUTE GROUP "a""b"; CREATE COMPUTE PROFILE p IN "a""b" USING initially_suspended('TRUE')`);
  await visit("Compute");
  const group = page.getByRole("row", { name: 'a"b' });
  await group.getByRole("button", { name: "Resume" }).click();
  await group.getByText("Running").waitFor();
  await group.getByRole("button", { name: "Suspend" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Suspend" }).click();
  await page.getByText("suspended by a statement").nth(1).waitFor(); // Of the profile, and in the scaling history.
  await visit("Editor");
});

void test("shows markup as text, and exports a formula as text", async () => {
  await run(`CREATE TABLE "${markup}" AS SELECT '${markup}' AS "<b>", '=1+1' AS formula`);
  await button(markup).hover();
  await button(`Show rows of ${markup}`).click();
  await cell(markup).waitFor();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "CSV" }).click()]);
  assert.equal(await readFile(await download.path(), "utf8"), `<b>,formula\n${markup},"'=1+1"\n`);
  await visit("Tables");
  await page.getByRole("link", { name: markup }).click();
  await page.getByRole("cell", { name: "<b>", exact: true }).waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);
});

void test("uploads a file", async () => {
  await visit("Upload");
  await page.getByLabel("File").setInputFiles({ name: "Price list.csv", mimeType: "text/csv", buffer: Buffer.from("Item;Price\ntea;1,50\n") });
  await cell("1.50").waitFor();
  await button("Create and load").click();
  await page.getByText("Loaded 1 row into price_list").waitFor();
});

void test("runs the SQL of every page", async () => {
  for (const name of ["Tables", "Activity", "Query log", "Workloads", "Compute", "Members", "Backups"]) {
    await visit(name);
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    await settled();
    assert.deepEqual(await page.getByRole("alert").allTextContents(), [], name);
  }
});

void test("refuses a request from another site", async (t) => {
  // Another port of the same host is the hardest case, since the browser sends the cookie.
  const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("<p>Another site"));
  t.after(() => site.close());
  await once(site.listen(0, "127.0.0.1"), "listening");
  const other = await context.newPage();
  await other.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}`);
  const [response] = await Promise.all([
    other.waitForResponse(/api\/query/),
    other.evaluate((action) => {
      document.body.appendChild(Object.assign(document.createElement("form"), { action, method: "post" })).submit();
    }, `${url}/console/api/query`),
  ]);
  assert.equal(response.status(), 403);
  await other.close();
});

void test("logs out, with nothing amiss on the way", async () => {
  await button("Log out").click();
  await button("Log in").waitFor();
  assert.deepEqual(mishaps, []);
});
