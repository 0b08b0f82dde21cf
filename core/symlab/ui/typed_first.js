// A field sends its text only when it is left, so a click straight after typing would act on the page as it was:
// download the old settings, or leave before the text is applied. Such a click is held back until the server has
// answered the text, and then repeated. If the answer is a new error, the click is dropped, so that the error is seen.
(() => {
  const FIELD = '[data-testid="stTextInput"], [data-testid="stTextArea"], [data-testid="stNumberInput"]';
  const CONTROL = 'a, button:not([aria-haspopup="listbox"]), [role="tab"]';
  const QUIET_MS = 80;
  const LONGEST_SILENCE_MS = 5000;

  let errorsBeforeTyping = null; // Null while the server has answered all that was typed.
  let edited = null; // The field that has yet to send its text.
  let answering = null;
  let swallowing = false;
  let sentAt = 0;
  let heardAt = 0;

  const hear = () => (heardAt = performance.now());
  const send = WebSocket.prototype.send;
  WebSocket.prototype.send = function (message) {
    sentAt = performance.now();
    this.addEventListener("message", hear);
    send.call(this, message);
  };

  const all = (selector) => [...document.querySelectorAll(selector)];
  const errors = () => all('[data-testid="stAlertContentError"]').map((alert) => alert.textContent);
  const holding = () => document.documentElement.hasAttribute("data-holding-click");

  function atRest() {
    const silence = performance.now() - Math.max(sentAt, heardAt);
    const idle = document.querySelector('[data-test-script-state="notRunning"]');
    return idle && silence > (heardAt > sentAt ? QUIET_MS : LONGEST_SILENCE_MS);
  }

  // Resolves to whether the text was taken without a new error.
  async function answer() {
    do await new Promise((done) => setTimeout(done, QUIET_MS));
    while (!atRest());
    const taken = errors().every((error) => errorsBeforeTyping.includes(error));
    if (!edited) errorsBeforeTyping = null;
    answering = null;
    return taken;
  }

  function commit() {
    if (!edited) return;
    edited = null;
    answering ??= answer();
  }

  async function hold(control) {
    const alike = () => all(CONTROL).filter((other) => other.textContent === control.textContent);
    const place = alike().indexOf(control);
    document.documentElement.toggleAttribute("data-holding-click", true);
    edited?.blur();
    commit();
    const taken = await answering;
    document.documentElement.toggleAttribute("data-holding-click", false);
    if (taken) (control.isConnected ? control : alike()[place])?.click();
  }

  function intercept(event) {
    if (!event.isTrusted) return;
    // The press is held, not only the click, since the answer may move the control from under the pointer.
    if (event.type === "pointerdown" || (event.type === "click" && event.detail === 0)) {
      const control = event.target.closest?.(CONTROL);
      const plain = event.button === 0 && !(event.ctrlKey || event.metaKey || event.shiftKey);
      swallowing = Boolean((edited || answering) && plain && control && !control.closest(FIELD));
      if (swallowing && !holding()) hold(control);
    }
    if (swallowing) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  function noteTyping({ target }) {
    // A form sends its fields together with its button.
    if (!target.closest(FIELD) || target.closest('[data-testid="stForm"]')) return;
    errorsBeforeTyping ??= errors();
    edited = target;
  }

  function noteEnter({ key, target, ctrlKey, metaKey }) {
    if (key === "Enter" && (target.tagName === "INPUT" || ctrlKey || metaKey)) commit();
  }

  addEventListener("input", noteTyping, true);
  addEventListener("keydown", noteEnter, true);
  addEventListener("focusout", commit, true);
  for (const type of ["pointerdown", "pointerup", "click"]) addEventListener(type, intercept, true);
})();
