/** Names the first few of many things, as in `a, b and 3 more`. `total` counts those that are not among `names` too. */
export function listed(names: readonly string[], most = 1, total = names.length): string {
  const shown = names.slice(0, most);
  const all = total > shown.length ? [...shown, `${total - shown.length} more`] : shown;
  return all.length > 1 ? `${all.slice(0, -1).join(', ')} and ${all.at(-1)}` : all.join('');
}
