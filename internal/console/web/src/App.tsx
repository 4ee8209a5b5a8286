import { useEffect } from "preact/hooks";
import { call, type Visit, visit } from "./api/call.ts";
import { Editor } from "./editor/Editor.tsx";
import { Login } from "./Login.tsx";
import { Navigation } from "./Navigation.tsx";
import { editorPage, pages } from "./pages.ts";
import { Palette } from "./Palette.tsx";
import { route } from "./route.ts";
import { useStore } from "./store.ts";

/** Another window shares the cookie, and may have logged in or out. */
function findVisit(): void {
  call<Visit>("GET", "login?poll").then(
    (found) => {
      if (found.user !== visit.value?.user) visit.set(found);
    },
    () => visit.set(visit.value ?? null),
  );
}

export function App() {
  const current = useStore(visit);
  useEffect(() => {
    findVisit();
    addEventListener("focus", findVisit);
    return () => removeEventListener("focus", findVisit);
  }, []);
  return current ? <Shell visit={current} /> : current === null && <Login />;
}

function Shell(props: { visit: Visit }) {
  const [name, ...path] = useStore(route);
  const page = pages.find((entry) => entry.name === name) ?? editorPage;
  useEffect(() => {
    document.title = `${page.title} · Tarn`;
  }, [page]);
  return (
    <div class="shell">
      <Navigation current={page} user={props.visit.user} />
      <main>
        <Editor visit={props.visit} hidden={page !== editorPage} />
        {page.view && <page.view path={path} />}
      </main>
      <Palette />
    </div>
  );
}
