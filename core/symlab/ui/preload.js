// Streamlit fetches the code of a chart, a table or a widget when a page first shows one, which the visitor
// would wait for. Fetch it once the first page stands, a piece at a time, so that a click is never held up for long.
async function preload(addresses) {
  const pause = () => new Promise((done) => setTimeout(done, 50));
  for (const address of addresses) {
    do await pause();
    while (!document.querySelector('[data-test-script-state="notRunning"] h1'));
    await import(address).catch(() => {});
  }
  // A font that arrives late has the whole page laid out again.
  await document.fonts.load('1em "Source Code Pro"');
}
