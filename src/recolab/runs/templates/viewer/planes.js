// The scatter plots, in which a dot is an event. Bokeh zooms, lassoes and hovers.

function newPlot(x_axis_label, y_axis_label, tools, settings) {
  const plot = Bokeh.Plotting.figure({ x_axis_label, y_axis_label, tools, sizing_mode: "stretch_both", ...settings });
  plot.toolbar.setv({ logo: null, active_scroll: plot.toolbar.tools.find((tool) => tool instanceof Bokeh.WheelZoomTool) });
  for (const axis of [...plot.xaxes, ...plot.yaxes]) axis.setv({ axis_label_text_font_style: "normal", axis_label_standoff: 2 });
  return plot;
}

// Plots that share data must be in one of Bokeh's documents.
function showPlots(plots, holders) {
  const together = new Bokeh.Document();
  for (const plot of plots) together.add_root(plot);
  Bokeh.embed.add_document_standalone(together, holders[0].parentElement, holders);
}

class Planes {
  // `onPick` gets the events that the reader has clicked or lassoed, which may be none.
  constructor(element, data, onPick) {
    const places = data.planes.flatMap(({ places }, index) => [...places.entries()].map(([axis, values]) => [`${"xy"[axis]}${index}`, values.map((value) => value ?? NaN)]));
    const same = (value) => data.keys.map(() => value);
    const looks = { colour: same(data.grey), size: same(5), alpha: same(1), label: same("") };
    this.source = new Bokeh.ColumnDataSource({ data: { ...Object.fromEntries(places), ...looks, event: data.keys.map((key) => key.at(-1)) } });
    this.ring = new Bokeh.ColumnDataSource({ data: Object.fromEntries(places.map(([name]) => [name, []])) });
    this.plots = data.planes.map((plane, index) => this.addPlot(plane, index, onPick));
    showPlots(this.plots, this.plots.map(() => add(element, "div", { className: "plane" })));
  }

  addPlot({ x_title, y_title, corner }, index, onPick) {
    const range = (end) => new Bokeh.Range1d({ start: 0, end });
    const ranges = corner ? { x_range: range(corner[0]), y_range: range(corner[1]) } : {};
    const plot = newPlot(x_title, y_title, "pan,box_zoom,wheel_zoom,reset", { toolbar_location: "above", ...ranges });
    const at = { x: { field: `x${index}` }, y: { field: `y${index}` } };
    const look = { size: { field: "size" }, fill_color: { field: "colour" }, fill_alpha: { field: "alpha" }, line_color: null };
    const dots = plot.scatter({ ...at, ...look, source: this.source, selection_line_color: "black" });
    dots.nonselection_glyph = null; // the other dots keep their colours
    plot.scatter({ ...at, source: this.ring, size: 16, fill_color: null, line_color: "black", line_width: 2 });

    const renderers = [dots];
    const lasso = new Bokeh.LassoSelectTool({ renderers });
    const hover = new Bokeh.HoverTool({ renderers, tooltips: "event @event @label", limit: 1, visible: false });
    plot.add_tools(lasso, new Bokeh.TapTool({ renderers, mode: "replace", visible: false }), hover);
    plot.toolbar.active_drag = lasso;
    plot.on_event("selectiongeometry", ({ geometry, final }) => {
      const picked = [...this.source.selected.indices];
      if (final) onPick(geometry.type === "point" ? picked.slice(-1) : picked.sort((a, b) => a - b));
    });
    return plot;
  }

  // A labelled event's dot is large and solid. The others are pale, in the colour of their class.
  paint(labels, colours) {
    const [label, size, alpha] = [(name) => name ?? "", (name) => (name ? 7 : 5), (name) => (name ? 1 : 0.5)].map((of) => labels.map(of));
    this.source.data = { ...this.source.data, colour: colours, label, size, alpha };
  }

  mark(selected, viewed) {
    this.source.selected.indices = [...selected];
    this.ring.data = Object.fromEntries(Object.keys(this.ring.data).map((name) => [name, [this.source.data[name][viewed]]]));
  }
}
