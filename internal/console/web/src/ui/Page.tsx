import type { ComponentChildren } from "preact";

export function Page(props: { title: ComponentChildren; tools?: ComponentChildren; children: ComponentChildren }) {
  return (
    <div class="page">
      <header>
        <h1>{props.title}</h1>
        {props.tools}
      </header>
      {props.children}
    </div>
  );
}
