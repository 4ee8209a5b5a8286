import { useEffect, useRef, useState } from "preact/hooks";
import type { Catalog } from "./catalog.ts";
import type { Code } from "./codemirror.ts";
import type { Tab } from "./tab.ts";

async function codeOf(tab: Tab): Promise<Code> {
  const { Code } = await import("./codemirror.ts");
  return (tab.code ??= new Code(tab.value.text, {
    changed: (text) => tab.patch({ text }),
    keys: {
      "Mod-Enter": () => void tab.run("statement"),
      "Mod-Shift-Enter": () => void tab.run("all"),
      "Mod-e": () => void tab.run("explain"),
      "Mod-.": () => tab.cancel(),
    },
  }));
}

/** Holds the current tab's editor. Each tab keeps its own, and with it its selection and what can be undone. */
export function CodeBox({ tab, catalog, height, hidden }: { tab: Tab; catalog: Catalog; height: number; hidden: boolean }) {
  const box = useRef<HTMLDivElement>(null);
  const [code, setCode] = useState<Code>();
  const { dialect } = tab.value;

  useEffect(() => void codeOf(tab).then(setCode), [tab]);
  useEffect(() => {
    if (!code || hidden) return;
    box.current?.replaceChildren(code.element);
    code.focus();
  }, [code, hidden]);
  useEffect(() => code?.teach({ dialect, relations: catalog.relations, spell: (name) => catalog.spell(name, dialect) }), [code, catalog, dialect]);

  return <div ref={box} class="code" style={{ height: `${height}px` }} />;
}
