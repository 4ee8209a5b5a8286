// What the browser keeps between visits. Storage may be full or forbidden, and the console works without it.

export function recall<T>(key: string, otherwise: T): T {
  try {
    return (JSON.parse(localStorage.getItem(`tarn.1.${key}`) ?? "null") as T | null) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(key: string, value: unknown): void {
  try {
    localStorage.setItem(`tarn.1.${key}`, JSON.stringify(value));
  } catch {
    // It is forgotten with the page.
  }
}

/** A text that this accepts is never kept. */
export function mayHoldSecret(sql: string): boolean {
  return /password|passwd|secret|identified|authorization|access_?(key|id)|credential|:\/\/\S*@/i.test(sql);
}
