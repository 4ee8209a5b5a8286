import { useEffect, useRef } from "preact/hooks";
import { useStore } from "../store.ts";
import { dark } from "../theme.ts";
import type { Plot } from "./plot.ts";

export function Chart({ plot }: { plot: Plot }) {
  const box = useRef<HTMLDivElement>(null);
  const isDark = useStore(dark);
  useEffect(() => {
    let wanted = true;
    let remove: (() => void) | undefined;
    void import("./plot.ts").then(({ draw }) => {
      if (wanted && box.current) remove = draw(box.current, plot);
    });
    return () => {
      wanted = false;
      remove?.();
    };
  }, [plot, isDark]);
  return <div ref={box} class="chart" role="figure" aria-label={`${plot.series.map(({ name }) => name).join(", ")} by ${plot.xName}`} />;
}
