// Zooms each timeline by narrowing the viewBox of its plot, and redraws its ticks to match.
for (const plot of document.querySelectorAll("svg.plot")) {
  const drawing = plot.ownerSVGElement;
  const { x: left, y: top, width, height } = plot.viewBox.baseVal;
  const start = +plot.dataset.start;
  const end = +plot.dataset.end;
  const ticks = drawing.querySelector(".ticks");
  const labels = [...drawing.querySelectorAll(".phase-name")];
  const labelXs = labels.map((label) => +label.getAttribute("x"));
  const minSpan = width / 2000;
  // The visible part of the plot, in the pixels of the unzoomed plot.
  let from = left;
  let span = width;

  const addToTicks = (name, attributes, text = "") => {
    const element = document.createElementNS(plot.namespaceURI, name);
    for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
    ticks.appendChild(element).textContent = text;
  };
  const show = (newFrom, newSpan) => {
    span = newSpan;
    from = Math.min(Math.max(newFrom, left), left + width - span);
    plot.setAttribute("viewBox", `${from} ${top} ${span} ${height}`);
    drawing.classList.toggle("zoomed", span < width);
    labels.forEach((label, at) => {
      const x = left + ((labelXs[at] - 3 - from) * width) / span;
      label.setAttribute("x", x + 3);
      label.style.display = x < left - 1 || x > left + width - 120 ? "none" : "";
    });
    const seconds = (x) => start + ((x - left) / width) * (end - start);
    const first = seconds(from);
    const last = seconds(from + span);
    const powerOfTen = 10 ** Math.floor(Math.log10((last - first) / 10));
    const step = powerOfTen * [1, 2, 5, 10].find((factor) => (last - first) / (factor * powerOfTen) <= 10);
    const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
    ticks.replaceChildren();
    for (let count = Math.ceil(first / step); count * step <= last; count++) {
      const x = left + ((count * step - first) / (last - first)) * width;
      addToTicks("line", { class: "axis", x1: x, x2: x, y2: 4 });
      addToTicks("text", { x, y: 18, "text-anchor": "middle" }, (count * step).toFixed(decimals).replace("-", "−"));
    }
  };
  // The point at `share` of the width (0 to 1) stays in place. A factor of 0 resets the zoom.
  const zoom = (factor, share = 0.5) => {
    const newSpan = Math.min(Math.max(span / factor, minSpan), width);
    show(from + share * (span - newSpan), newSpan);
  };
  const shareAt = ({ clientX }) => {
    const { x } = new DOMPoint(clientX, 0).matrixTransform(drawing.getScreenCTM().inverse());
    return (x - left) / width;
  };

  drawing.addEventListener("wheel", (event) => {
    // When the plot is fully zoomed out, the wheel scrolls the page.
    if (!event.deltaY || (event.deltaY > 0 && span === width)) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.4 : 1 / 1.4, shareAt(event));
  }, { passive: false });
  let grabbedX = null;
  drawing.addEventListener("pointerdown", (event) => {
    grabbedX = from + shareAt(event) * span;
    drawing.setPointerCapture(event.pointerId);
  });
  drawing.addEventListener("pointermove", (event) => grabbedX !== null && show(grabbedX - shareAt(event) * span, span));
  drawing.addEventListener("lostpointercapture", () => (grabbedX = null));
  drawing.addEventListener("dblclick", () => zoom(0));

  const buttons = Object.assign(document.createElement("div"), { className: "zoom" });
  for (const [textContent, factor] of [["Zoom in", 2], ["Zoom out", 0.5], ["Reset", 0]]) {
    buttons.append(Object.assign(document.createElement("button"), { textContent, onclick: () => zoom(factor) }));
  }
  buttons.append("or use the wheel, and drag");
  drawing.closest("figure").prepend(buttons);
}

// A link to a cell opens the cell's section.
const openLinked = () => document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
addEventListener("hashchange", openLinked);
openLinked();
