import { useLayoutEffect, useReducer } from "preact/hooks";

/** State that lives outside the components that show it. */
export class Store<T> {
  #value: T;
  readonly #listeners = new Set<(value: T) => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    this.#value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  patch(part: Partial<T>): void {
    this.set({ ...this.#value, ...part });
  }

  watch(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, redraw] = useReducer<number, unknown>((count) => count + 1, 0);
  useLayoutEffect(() => store.watch(redraw), [store]);
  return store.value;
}
