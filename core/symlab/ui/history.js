// A page keeps its state in its address, and Streamlit makes each change a step of the browser's history. Back would
// then lead to the same page, which writes its address again. So only a change of page is a step.
(() => {
  const push = history.pushState.bind(history);
  history.pushState = (state, title, address) =>
    new URL(address, location.href).pathname === location.pathname
      ? history.replaceState(state, title, address)
      : push(state, title, address);
})();
