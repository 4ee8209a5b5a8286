export function Search({ label, value, onChange, lazy }: { label: string; value: string; onChange: (text: string) => void; lazy?: boolean }) {
  const change = (event: { currentTarget: HTMLInputElement }) => onChange(event.currentTarget.value);
  return lazy ? (
    <input type="search" placeholder={label} aria-label={label} defaultValue={value} onChange={change} />
  ) : (
    <input type="search" placeholder={label} aria-label={label} value={value} onInput={change} />
  );
}

export function matches(name: string | null | undefined, typed: string): boolean {
  return (name ?? "").toLowerCase().includes(typed.toLowerCase());
}
