// Mends what Streamlit's page does with history, dates, double clicks and our own links.
if (!window.covauditLinks) {
  window.covauditLinks = true;
  // Streamlit adds a step to the history for each change of the address. One gesture gets one
  // step, or Back would open a page with the parameters of the next.
  let gesture = false;
  for (const kind of ["pointerdown", "keydown", "click"]) {
    addEventListener(kind, () => { gesture = true; }, true);
  }
  const push = history.pushState.bind(history);
  history.pushState = (...step) => {
    if (gesture) push(...step);
    else history.replaceState(...step);
    gesture = false;
  };
  // A typed date is applied when its box is left, which Enter does not do by itself.
  document.addEventListener("keydown", (event) => {
    const box = event.target.closest?.('[data-testid="stDateInputField"] [role="spinbutton"]');
    if (!box || event.key !== "Enter") return;
    box.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
    box.blur();
  }, true);
  // The second half of a double click may land on a button that the first has moved there.
  document.addEventListener("click", (event) => {
    if (event.detail < 2 || !event.target.closest?.('[data-testid="stFormSubmitButton"]')) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
  // Follow our own links as the Back button would, which spares loading the whole app again.
  document.addEventListener("click", (event) => {
    const link = event.target.closest?.('.cv a[href^="./"]');
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    history.pushState({}, "", link.href);
    dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
  });
}
