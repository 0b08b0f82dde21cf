// By the second click of a double click, the page may have been redrawn with another button under the pointer, such
// as the next row's. So that click is dropped, except on the arrows that step through a number.
addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && event.target.closest?.('a, button:not([data-testid^="stNumberInputStep"])')) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  },
  true,
);
