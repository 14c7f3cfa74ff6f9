// Prompt tokens a minute as stacked bars. uPlot does not stack, so each tier is drawn as a running
// total, the tallest first.
const TIERS = ["computed", "peer", "host", "device"];
let chart, minutes;

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function clock(seconds) {
  return new Date(seconds * 1000).toISOString().slice(11, 16);
}

function create(element) {
  const font = `12px ${getComputedStyle(element).fontFamily}`;
  const axis = { font, stroke: colour("chart-text"), grid: { stroke: colour("chart-grid"), width: 1 }, ticks: { show: false } };
  const series = TIERS.map((tier) => ({
    label: tier[0].toUpperCase() + tier.slice(1),
    fill: colour(tier),
    stroke: colour(tier),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars({ size: [0.75] }),
    value: (_plot, _total, _series, index) => minutes.at(index ?? -1)[tier].toLocaleString(),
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
  minutes = JSON.parse(document.getElementById("chart-data").textContent);
  if (!element.firstChild) create(element);
  const totals = TIERS.map((_, first) => minutes.map((minute) => TIERS.slice(first).reduce((sum, tier) => sum + minute[tier], 0)));
  chart.setData([minutes.map((minute) => minute.time), ...totals]);
}

draw();
document.addEventListener("htmx:after:swap", draw);
