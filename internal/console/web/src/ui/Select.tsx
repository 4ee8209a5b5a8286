interface Props<Value extends string> {
  label: string;
  value: Value;
  /** Each is a value, and its name. */
  options: readonly (readonly [Value, string])[];
  disabled?: boolean;
  onChange: (value: Value) => void;
}

export function Select<Value extends string>({ label, value, options, disabled, onChange }: Props<Value>) {
  return (
    <label class="select">
      <span>{label}</span>
      <select aria-label={label} value={value} disabled={disabled} onChange={(event) => onChange(event.currentTarget.value as Value)}>
        {options.map(([option, name]) => (
          <option key={option} value={option}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}
