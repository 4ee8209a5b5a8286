import { send, visit } from "./api/call.ts";
import { type PageEntry, pages } from "./pages.ts";
import { paletteOpen } from "./Palette.tsx";
import { href } from "./route.ts";
import { useStore } from "./store.ts";
import { dark, toggleTheme } from "./theme.ts";
import { Action } from "./ui/Action.tsx";
import { Icon, IconButton } from "./ui/Icon.tsx";
import { modifier } from "./ui/keys.ts";

async function logOut() {
  await send("DELETE", "login");
  visit.set(null);
}

export function Navigation({ current, user }: { current: PageEntry; user: string }) {
  const isDark = useStore(dark);
  return (
    <nav class="navigation" aria-label="Pages">
      <a class="brand" href={href("editor")}>
        <img src="icon.svg" alt="" width="24" height="24" />
        Tarn
      </a>
      <button class="jump" onClick={() => paletteOpen.set(true)}>
        <Icon name="search" /> Go to <kbd>{modifier} K</kbd>
      </button>
      <div class="links">
        {pages.map((page) => (
          <>
            {page.section && <h2>{page.section}</h2>}
            <a href={href(page.name)} aria-label={page.title} aria-current={page === current ? "page" : undefined}>
              <Icon name={page.name} />
              <span>{page.title}</span>
            </a>
          </>
        ))}
      </div>
      <div class="account">
        <span class="clipped" title={user}>
          {user}
        </span>
        <IconButton icon={isDark ? "sun" : "moon"} label={isDark ? "Light theme" : "Dark theme"} onClick={toggleTheme} />
        <Action icon="leave" label="Log out" iconOnly run={logOut} />
      </div>
    </nav>
  );
}
