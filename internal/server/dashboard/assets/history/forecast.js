// The chart of a policy's forecast against what came.

// A forecast is about the highest demand of the lead time after it. Each point has the one whose lead time ended there,
// and the demand that came, so the lines need no shifting.
export function forecastChart({ spans }) {
  const latest = spans.findLast((span) => span.point?.forecast)?.point.forecast;
  if (!latest) return [];
  const of = (figure) => ({ forecast }) => (forecast?.metric === latest.metric ? figure(forecast) : null);
  const demand = { kind: "measured", name: "demand", of: of((forecast) => forecast.demand) };
  return [{
    title: `Forecast of ${latest.metric}`,
    unit: latest.unit,
    height: 140,
    series: [
      demand,
      { kind: "level", name: "came", of: of((forecast) => forecast.outcome?.came) },
      { kind: "expected", name: "expected", of: of((forecast) => forecast.outcome?.expected) },
    ],
    shaded: demand,
    figures: [
      { kind: "figure", name: `next ${latest.leadSeconds} s`, of: of((forecast) => forecast.expected) },
      { kind: "figure", name: "error", unit: "percent", of: of(({ accuracy }) => accuracy && Math.round(100 * accuracy.error)) },
    ],
  }];
}
