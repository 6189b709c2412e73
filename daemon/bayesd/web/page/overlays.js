// Keeps the focused control clear of the sticky header and the what-if banner, whose heights vary.

const MARGIN_PX = 12;

let previousBannerText = "";

/** Call after each render. It scrolls only if the banner has changed, never on a refresh. */
export function updateScrollPadding() {
  const banner = document.querySelector(".what-if");
  const { style } = document.documentElement;
  style.scrollPaddingTop = `${document.querySelector("header").offsetHeight + MARGIN_PX}px`;
  style.scrollPaddingBottom = `${(banner?.offsetHeight ?? 0) + 2 * MARGIN_PX}px`;
  const bannerText = banner?.textContent ?? "";
  if (bannerText !== previousBannerText) revealFocus();
  previousBannerText = bannerText;
}

function revealFocus() {
  const [banner, control] = [document.querySelector(".what-if"), document.activeElement];
  if (!banner || banner.contains(control) || !control.closest("main > *")) return;
  const { top, bottom } = control.getBoundingClientRect();
  const overlap = bottom + MARGIN_PX - banner.getBoundingClientRect().top;
  if (overlap > 0 && top < innerHeight + banner.offsetHeight) scrollBy(0, overlap);
}

// Only for the keyboard: scrolling between a pointer's press and its release would cancel the click.
addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && requestAnimationFrame(revealFocus));
addEventListener("resize", updateScrollPadding);
