/** Follows a pointer that has gone down on a handle, and tells how far it has moved. */
export function drag(start: PointerEvent, moved: (right: number, down: number) => void): void {
  start.preventDefault();
  const over = new AbortController();
  addEventListener("pointermove", (event) => moved(event.clientX - start.clientX, event.clientY - start.clientY), { signal: over.signal });
  for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => over.abort(), { signal: over.signal });
}
