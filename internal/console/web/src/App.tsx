import { useEffect } from "preact/hooks";
import { call, type Visit, visit } from "./api/call.ts";
import { Editor } from "./editor/Editor.tsx";
import { Login } from "./Login.tsx";
import { Navigation } from "./Navigation.tsx";
import { editorPage, pages } from "./pages.ts";
import { Palette } from "./Palette.tsx";
import { route } from "./route.ts";
import { useStore } from "./store.ts";

export function App() {
  const current = useStore(visit);
  useEffect(() => {
    call<Visit>("GET", "login").then(
      (found) => visit.set(found),
      () => visit.set(null),
    );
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
