// Builds the console into the folder that the argument names. scripts/console.sh runs it.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = process.argv[2];
if (outdir === undefined) throw new Error("name the folder to build into");

// The editor and the charts are chunks of their own: they load when needed, and seldom change.
const { metafile } = await build({
  entryPoints: { console: "src/main.tsx", style: "src/styles/all.css" },
  outdir,
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  chunkNames: "[name]",
  assetNames: "[name]",
  loader: { ".woff2": "file" },
  legalComments: "none",
  lineLimit: 500,
  metafile: true,
});
cpSync("static", outdir, { recursive: true });

function notice(name: string): string {
  const folder = `node_modules/${name}`;
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (file === undefined) throw new Error(`${name} has no licence file`);
  const { version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8")) as { version: string };
  return `== ${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
}

const bundled = Object.keys(metafile.inputs).flatMap((path) => /^node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []);
writeFileSync(`${outdir}/licences.txt`, [...new Set(bundled)].sort().map(notice).join("\n"));
