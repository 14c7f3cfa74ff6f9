// Draws each .chart from the JSON that follows it (see console/charts.py). A refresh changes only
// that JSON, so a chart keeps its canvas and its cursor.
{
  const DAY = 86400;
  const TIME_TICKS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, DAY, 2 * DAY, 5 * DAY, 10 * DAY];
  const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);
  const WHOLE_TICKS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
  const LEAST_TOP = { count: 4, number: 0.1, seconds: 0.01, bytes: 2 ** 20 };

  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
  const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
  const date = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
  const day = (time) => date.format(time * 1000);
  const clock = (time, withSeconds) => new Date(time * 1000).toISOString().slice(11, withSeconds ? 19 : 16);
  const UNITS = {
    count: short,
    number: (value) => digits(Math.round(value * 1000) / 1000),
    share: (value) => `${digits(100 * value)}%`,
    seconds: (value) => (value >= 1 ? `${digits(value)} s` : value ? `${digits(1000 * value)} ms` : "0"),
    bytes(value) {
      const power = Math.min(5, Math.floor(Math.log2(value || 1) / 10));
      return value ? `${digits(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}` : "0";
    },
  };

  // Colours are looked up at each drawing, so that a change of theme needs no new chart.
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  function element(tag, text, className = "") {
    return Object.assign(document.createElement(tag), { textContent: text, className });
  }

  class Chart {
    constructor(place, spec) {
      this.place = place;
      this.spec = spec;
      this.readout = element("div", "", "readout");
      this.plot = new uPlot(this.options(), this.columns(), place);
      place.append(this.readout);
      new ResizeObserver(() => place.isConnected && this.plot.setSize(this.size())).observe(place);
      place.addEventListener("keydown", (event) => this.step(event));
      place.addEventListener("blur", () => this.hideCursor());
    }

    show(spec) {
      this.spec = spec;
      this.plot.setData(this.columns());
    }

    size() {
      return { width: this.place.clientWidth, height: this.place.clientHeight };
    }

    // uPlot does not stack, so bars are drawn as running totals, the tallest first.
    columns() {
      const { kind, x, step = 0, series } = this.spec;
      const totals = (count) => x.map((_, at) => series.slice(0, count).reduce((sum, each) => sum + each.values[at], 0));
      const columns = series.map((each, place) => (kind === "bars" ? totals(place + 1) : each.values));
      return [x.map((start) => start + step / 2), ...columns.reverse()];
    }

    options() {
      const { kind, unit, step } = this.spec;
      const font = `11px ${getComputedStyle(this.place).fontFamily}`;
      const stroke = () => colour("chart-text");
      const axis = { font, stroke, ticks: { show: false }, gap: 4, grid: { stroke: () => colour("chart-grid"), width: 1 } };
      const label = (time, _, times) => (time % DAY === 0 ? day(time) : clock(time, times.some((each) => each % 60)));
      const across = kind === "curve"
        ? { values: (_, sizes) => sizes.map((size) => size && UNITS.bytes(size)), splits: (plot, _, least, most) => this.sizeTicks(plot, least, most), filter: (_, sizes) => sizes }
        : { values: (_, times) => times.map(label), incrs: TIME_TICKS, space: 80 };
      const incrs = { bytes: POWERS_OF_TWO, count: WHOLE_TICKS }[unit];
      return {
        ...this.size(),
        padding: [10, 26, 0, 0],
        legend: { show: false },
        cursor: { drag: { x: false }, points: { show: false }, y: false },
        series: [{}, ...this.spec.series.map((each) => this.style(each)).reverse()],
        axes: [
          { ...axis, ...across, size: 26, grid: { show: false } },
          { ...axis, size: unit === "bytes" ? 56 : 48, space: 28, values: (_, values) => values.map(UNITS[unit]), ...(incrs && { incrs }) },
        ],
        scales: {
          x: kind === "curve"
            ? { time: false, distr: 3, log: 2, range: (_, least, most) => [least, most] }
            : { time: false, range: () => [this.spec.x[0], this.spec.x.at(-1) + step] },
          y: { range: (_plot, _least, most) => [0, unit === "share" ? 1 : Math.max(LEAST_TOP[unit], 1.08 * (most ?? 0))] },
        },
        hooks: { setCursor: [(plot) => this.read(plot)], draw: kind === "curve" ? [(plot) => this.markPresent(plot)] : [] },
      };
    }

    style({ colour: name, dashed }) {
      const paint = () => colour(name);
      if (this.spec.kind === "bars") return { fill: paint, width: 0, points: { show: false }, paths: uPlot.paths.bars({ size: [0.78, 56] }) };
      if (this.spec.kind === "curve") return { stroke: paint, fill: () => `${paint()}1f`, width: 2.5, points: { show: false } };
      // A value with no neighbour would be no line at all.
      const alone = (plot, series) => plot.data[series].flatMap((value, at, all) => (value !== null && all[at - 1] == null && all[at + 1] == null ? [at] : []));
      const points = { show: false, filter: alone, size: dashed ? 4 : 6, width: 0, fill: paint };
      return { stroke: paint, width: dashed ? 1 : 2, dash: dashed ? [4, 4] : [], points };
    }

    sizeTicks(plot, least, most) {
      const sizes = POWERS_OF_TWO.filter((size) => size >= least && size <= most);
      const every = Math.ceil((sizes.length * 64) / plot.width);
      return sizes.filter((_, place) => place % every === 0);
    }

    markPresent(plot) {
      const [size, rate] = this.spec.present, { ctx, bbox } = plot, pixel = uPlot.pxRatio;
      const [x, y] = [plot.valToPos(size, "x", true), plot.valToPos(rate, "y", true)];
      ctx.save();
      ctx.strokeStyle = ctx.fillStyle = getComputedStyle(this.place).color;
      ctx.lineWidth = pixel;
      ctx.setLineDash([3 * pixel, 3 * pixel]);
      ctx.stroke(new Path2D(`M${x} ${y}V${bbox.top + bbox.height}`));
      ctx.beginPath();
      ctx.arc(x, y, 4.5 * pixel, 0, 2 * Math.PI);
      ctx.fill();
      Object.assign(ctx, { font: `600 ${12 * pixel}px ${getComputedStyle(this.place).fontFamily}`, textAlign: "left", textBaseline: "middle" });
      ctx.fillText(`Now: ${UNITS.share(rate)}`, x + 9 * pixel, y + (rate > 0.2 ? 16 : -16) * pixel);
      ctx.restore();
    }

    read(plot) {
      const { idx: at, left } = plot.cursor, { kind, unit, x, step, series } = this.spec;
      if (at == null || left < 0 || at >= x.length) return this.readout.replaceChildren();
      const rows = series.map(({ label, colour: name, values }) => {
        const value = values[at] === null ? "–" : unit === "count" ? values[at].toLocaleString("en") : UNITS[unit](values[at]);
        const row = element("div", `${label} `);
        row.prepend(element("i", "", `swatch part-${name}`));
        row.append(element("b", `${value} `));
        return row;
      });
      const heading = kind === "curve" ? `${UNITS.bytes(x[at])} a pod` : step < DAY ? `${day(x[at])}, ${clock(x[at], step < 60)} UTC` : day(x[at]);
      this.readout.replaceChildren(element("span", `${heading} `), ...rows);
      const cursor = plot.over.offsetLeft + left, width = this.readout.offsetWidth;
      this.readout.style.left = `${Math.max(0, cursor + 14 + width > plot.width ? cursor - 14 - width : cursor + 14)}px`;
    }

    step(event) {
      const last = this.spec.x.length - 1, at = this.plot.cursor.idx ?? last + 1;
      const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
      if (event.key === "Escape") this.hideCursor();
      if (next === undefined || event.altKey) return;
      event.preventDefault();
      this.readout.role = "status"; // only now, or a screen reader would follow the mouse too
      const position = this.plot.valToPos(this.plot.data[0][Math.max(0, Math.min(last, next))], "x");
      this.plot.setCursor({ left: Math.max(0, position), top: 10 });
    }

    hideCursor() {
      this.readout.role = null;
      this.plot.setCursor({ left: -10, top: -10 });
    }
  }

  const charts = new Map();

  function draw() {
    for (const [place, chart] of charts) {
      if (place.isConnected) continue;
      chart.plot.destroy();
      charts.delete(place);
    }
    for (const place of document.querySelectorAll(".chart")) {
      const text = place.nextElementSibling.textContent;
      if (!charts.has(place)) charts.set(place, new Chart(place, JSON.parse(text)));
      else if (charts.get(place).text !== text) charts.get(place).show(JSON.parse(text));
      charts.get(place).text = text;
    }
  }

  draw();
  document.addEventListener("htmx:after:swap", draw);
  document.addEventListener("themechange", () => charts.forEach(({ plot }) => plot.redraw(false, true)));
}
