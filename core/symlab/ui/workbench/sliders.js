// A slider for each parameter. Streamlit's own report only when they are let go, and these while they move.
export default function ({ data, parentElement, setStateValue }) {
  const list = parentElement.querySelector(".sliders");
  if (list.children.length) return;
  const moved = { ...data.moved };
  let waiting = null;
  const send = () => {
    setStateValue("moved", { ...moved });
    waiting = setTimeout(() => {
      const again = waiting === "again";
      waiting = null;
      if (again) send();
    }, data.pause);
  };
  for (const [name, fitted, low, high, step] of data.sliders) {
    const [title, input, output] = ["span", "input", "output"].map((tag) => document.createElement(tag));
    const figures = Math.min(Math.max(Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1, 3), 15);
    const show = (value) => (output.textContent = Number(value.toPrecision(figures)));
    // The input counts whole steps from the fitted value, so that this can be reached exactly.
    const steps = (value) => Math.round((value - fitted) / step);
    Object.assign(input, { type: "range", min: steps(low), max: steps(high), value: steps(moved[name] ?? fitted) });
    input.ariaLabel = title.textContent = name;
    show(moved[name] ?? fitted);
    input.oninput = () => {
      show((moved[name] = fitted + input.valueAsNumber * step));
      if (waiting) waiting = "again";
      else send();
    };
    list.append(title, input, output);
  }
}
