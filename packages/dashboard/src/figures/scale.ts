// The geometry of a chart, which is one unit wide for each moment and 100 high.

/** The least round number that is not below the value. */
export function ceiling(value: number): number {
  if (value <= 1) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/** A line breaks where nothing was measured, so a value without neighbours is drawn as a dot. */
export function linePath(heights: (number | null)[]): { line: string; dots: string } {
  let line = '';
  let dots = '';
  const isMeasured = (index: number): boolean => typeof heights[index] === 'number';
  heights.forEach((height, index) => {
    if (height === null) return;
    const place = `${index + 0.5} ${(100 - height).toFixed(1)}`;
    line += `${isMeasured(index - 1) ? 'L' : 'M'}${place}`;
    if (!isMeasured(index - 1) && !isMeasured(index + 1)) dots += `M${place}h0`;
  });
  return { line, dots };
}
