// Each is a path of strokes on a square of 16.
const paths = {
  editor: "M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5M9.2 3 6.8 13",
  tables: "M2 3h12v10H2zM2 6.5h12M6 6.5V13",
  view: "M1.5 8Q8 0 14.5 8 8 16 1.5 8M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 1 0 0-3",
  upload: "M8 10.5v-8M5 5.5l3-3 3 3M2.5 10.5v3h11v-3",
  download: "M8 2.5v8M5 7.5l3 3 3-3M2.5 10.5v3h11v-3",
  activity: "M1.5 8h3l2-5 3 10 2-5h3",
  queries: "M2.5 4h11M2.5 8h11M2.5 12h7",
  workloads: "M3 13V8M6.3 13V3M9.7 13V6M13 13v-3",
  compute: "M4 4h8v8H4zM6.5 1.5V4M9.5 1.5V4M6.5 12v2.5M9.5 12v2.5M1.5 6.5H4M1.5 9.5H4M12 6.5h2.5M12 9.5h2.5",
  members: "M2 2.5h12v4.5H2zM2 9h12v4.5H2zM4.5 4.75h.5M4.5 11.25h.5",
  backups: "M2 3h12v3H2zM3 6v7h10V6M6.5 8.5h3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 1 0 0-9M10.3 10.3 13.5 13.5",
  sun: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 1 0 0-5M8 1.5v1.2M8 13.3v1.2M1.5 8h1.2M13.3 8h1.2M3.4 3.4l.8.8M11.8 11.8l.8.8M3.4 12.6l.8-.8M11.8 4.2l.8-.8",
  moon: "M13.5 9.5A5.75 5.75 0 1 1 6.5 2.5a4.95 4.95 0 0 0 7 7",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7M11 5.5 13.5 8 11 10.5",
  play: "M4.5 3v10l8-5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  stop: "M4 4h8v8H4z",
  plus: "M8 3.5v9M3.5 8h9",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  refresh: "M13 8a5 5 0 1 1-1.6-3.7L13 6M13 2.5V6H9.5",
  next: "M6 4l4 4-4 4",
  side: "M2 3h12v10H2zM6 3v10",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function IconButton({ icon, label, onClick }: { icon: IconName; label: string; onClick: () => void }) {
  return (
    <button class="bare" title={label} aria-label={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
