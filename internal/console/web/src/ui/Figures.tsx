import type { ComponentChildren } from "preact";
import type { Row } from "../api/query.ts";

/** Headline figures, each under its name. */
export function Figures({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="figures">
      {Object.entries(of).map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A figure beside a bar of its share of a whole. */
export function Meter({ share, tone, children }: { share: number; tone?: string; children: ComponentChildren }) {
  return (
    <span class="meter">
      {children}
      <span class="track">
        <span class={tone} style={{ width: `${Math.min(share || 0, 1) * 100}%` }} />
      </span>
    </span>
  );
}

export const sum = (rows: Row[], key: string) => rows.reduce((total, row) => total + Number(row[key] ?? 0), 0);
export const most = (rows: Row[], key: string) => rows.reduce((top, row) => Math.max(top, Number(row[key] ?? 0)), 0);
