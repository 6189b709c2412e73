// Numbers, times and states in words. Ages are reckoned on the daemon's clock, never the browser's.

const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const DECISIVE_DB = 100; // a finding that settles the matter weighs whatever rounding leaves
const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const MINUTES = new Intl.DateTimeFormat([], TIME);
const SECONDS = new Intl.DateTimeFormat([], { ...TIME, second: "2-digit" });
const DAY = new Intl.DateTimeFormat([], { day: "numeric", month: "short" });
const ZONE = new Intl.DateTimeFormat([], { timeZoneName: "short" });

/** Rounding never claims certainty. */
export function percent(probability) {
  if (probability == null) return "–";
  if (probability > 1) return "100%"; // by rounding error
  if (probability > 0 && probability < 0.001) return "<0.1%";
  if (probability < 1 && probability > 0.999) return ">99.9%";
  const nearAnEnd = probability % 1 !== 0 && (probability < 0.0995 || probability > 0.99);
  return `${(100 * probability).toFixed(nearAnEnd ? 1 : 0)}%`;
}

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const first = UNITS.findIndex(([, size]) => whole >= size);
  if (first < 0) return "0 s";
  const [[unit, size], [lesser, lesserSize] = []] = UNITS.slice(first);
  const rest = size > 60 && Math.floor((whole % size) / lesserSize);
  return `${Math.floor(whole / size)} ${unit}${rest ? ` ${rest} ${lesser}` : ""}`;
}

export const between = (earlier, later) => duration((new Date(later) - new Date(earlier)) / 1000);

/** In the browser's zone, and with its date unless that is the same as `now`'s. */
export function clock(time, now = time, { seconds = true } = {}) {
  const date = new Date(time);
  const day = date.toDateString() === new Date(now).toDateString() ? "" : `${DAY.format(date)} `;
  return day + (seconds ? SECONDS : MINUTES).format(date);
}

export const zone = (time) => ZONE.formatToParts(new Date(time)).find((p) => p.type === "timeZoneName").value;

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const amount = (cost) => count(Math.abs(cost) >= 100 ? Math.round(cost) : Number(cost.toPrecision(3)));

export function decibels(weight) {
  if (Math.abs(weight) >= DECISIVE_DB) return "decisive";
  const size = Math.abs(weight).toFixed(1);
  return `${size === "0.0" ? "" : weight > 0 ? "+" : "−"}${size} dB`;
}

export function reading(value) {
  return typeof value === "number" && !Number.isInteger(value) ? `${+value.toPrecision(7)}` : `${value}`;
}

export const statement = (node, state) => (state === "true" ? node : `${node} is ${state}`);
