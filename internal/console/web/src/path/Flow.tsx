import type { Row } from "../api/query.ts";
import { bytes, counted, percent, seconds } from "../format.ts";
import { most } from "../ui/Figures.tsx";
import { kindOf, skewTone } from "./steps.ts";

const card = { width: 172, height: 104 };
const gap = 30;
const laneHead = 30;
const laneHeight = laneHead + card.height + 14;
const margin = 16;
const mostSteps = 60;

/** The steps in the order in which they ended, each in the lane of the cluster that ran it. The log does not say which step fed which. */
export function Flow({ steps: all }: { steps: Row[] }) {
  const steps = all.slice(0, mostSteps);
  const lanes = [...new Set(steps.map((step) => step.cluster))];
  const slowest = most(steps, "elapsed") || 1;
  const placed = steps.map((step, i) => ({ step, x: margin + i * (card.width + gap), y: lanes.indexOf(step.cluster) * laneHeight + laneHead }));
  const width = 2 * margin + steps.length * (card.width + gap) - gap;

  return (
    <div class="flow" role="figure" aria-label="Path of the statement">
      <div style={{ minWidth: `${width}px` }}>
        {lanes.map((lane) => {
          const group = steps.find((step) => step.cluster === lane)?.computegroupname;
          return (
            <div class="lane" style={{ height: `${laneHeight}px` }}>
              <span>{group ? `Group ${group} · cluster ${lane ?? ""}` : "Primary cluster"}</span>
            </div>
          );
        })}
        <svg width={width} height={lanes.length * laneHeight} aria-hidden="true">
          {placed.map((from, i) => {
            const to = placed[i + 1];
            return to && <Arrow from={from} to={to} />;
          })}
        </svg>
        {placed.map(({ step, x, y }) => (
          <div class={`step ${step.failedflag === "T" ? "failed" : ""}`} style={{ left: `${x}px`, top: `${y}px`, width: `${card.width}px`, height: `${card.height}px` }}>
            <h3>
              <span class="badge">{step.step}</span> {kindOf(step.stepname)}
            </h3>
            <p>
              <strong>{counted(Number(step.rowcount), "row")}</strong> {seconds(step.elapsed)}
            </p>
            <p class="quiet">
              <span>{step.numofnodes ? counted(Number(step.numofnodes), "node") : "Coordinator"}</span>
              {step.skew != null && <span class={skewTone(step.skew)}>skew {percent(step.skew)}</span>}
            </p>
            <p class="quiet">
              {Number(step.movedbytes) > 0 && <span class="moved" title="Moved in from other nodes">{bytes(step.movedbytes)} in</span>}
              <span title="The spool of its result">{bytes(step.spoolusage)} out</span>
            </p>
            <span class="track" title="Its time, beside the slowest step's">
              <span style={{ width: `${(100 * Number(step.elapsed)) / slowest}%` }} />
            </span>
          </div>
        ))}
      </div>
    </div>
  );
}

interface Corner {
  x: number;
  y: number;
}

function Arrow({ from, to }: { from: Corner; to: Corner }) {
  const [x1, y1, x2, y2] = [from.x + card.width, from.y + card.height / 2, to.x - 2, to.y + card.height / 2];
  const middle = x1 + gap / 3;
  return <path d={`M${x1} ${y1}H${middle}V${y2}H${x2}m-5 -4l5 4l-5 4`} />;
}
