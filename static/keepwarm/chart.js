// Counts a minute as stacked bars. uPlot does not stack, so each part is drawn as a running total,
// the tallest first.
let chart, minutes, parts;

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function clock(seconds) {
  return new Date(seconds * 1000).toISOString().slice(11, 16);
}

function create(element) {
  const font = `12px ${getComputedStyle(element).fontFamily}`;
  const axis = { font, stroke: colour("chart-text"), grid: { stroke: colour("chart-grid"), width: 1 }, ticks: { show: false } };
  const series = parts.map((part) => ({
    label: part[0].toUpperCase() + part.slice(1),
    fill: colour(part),
    stroke: colour(part),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars({ size: [0.75] }),
    value: (_plot, _total, _series, index) => minutes.at(index ?? -1)[part].toLocaleString(),
  }));
  chart = new uPlot({
    width: element.clientWidth,
    height: 220,
    series: [{ label: "Minute", value: (_plot, _time, _series, index) => clock(minutes.at(index ?? -1).time) }, ...series],
    axes: [{ ...axis, size: 30, grid: { show: false }, values: (_plot, times) => times.map(clock) }, { ...axis, size: 64 }],
    scales: {
      x: { range: (_plot, first, last) => [first - 30, last + 30] },
      y: { range: (_plot, _least, most) => [0, Math.max(10, most * 1.05)] },
    },
    cursor: { drag: { x: false }, points: { show: false }, y: false },
  }, [], element);
  new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: 220 })).observe(element);
}

function draw() {
  const element = document.getElementById("chart");
  if (!element) return;
  parts = element.dataset.parts.split(" ");
  minutes = JSON.parse(document.getElementById("chart-data").textContent);
  if (!element.firstChild) create(element);
  const totals = parts.map((_, first) => minutes.map((minute) => parts.slice(first).reduce((sum, part) => sum + minute[part], 0)));
  chart.setData([minutes.map((minute) => minute.time), ...totals]);
}

draw();
document.addEventListener("htmx:after:swap", draw);
