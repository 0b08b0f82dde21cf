// A page keeps its state in its address, and Streamlit makes each change a step of the browser's history. Back would
// then lead to the same page, which writes its address again. So only a change of page is a step. A button that leads
// on rewrites the address before it leaves, so Back is given the one that stood at the click.
(() => {
  const push = history.pushState.bind(history);
  let clickedAt = new URL(location.href);
  addEventListener("click", () => (clickedAt = new URL(location.href)), true);
  history.pushState = (state, title, address) => {
    if (new URL(address, location.href).pathname === location.pathname) {
      return history.replaceState(state, title, address);
    }
    if (clickedAt.pathname === location.pathname) history.replaceState(history.state, title, clickedAt);
    push(state, title, address);
  };
})();
