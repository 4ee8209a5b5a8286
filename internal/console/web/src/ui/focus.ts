/** As a ref, gives an element the focus when it appears. */
export function focus(element: HTMLElement | null): void {
  element?.focus();
}
