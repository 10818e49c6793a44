// Numbers into words.

const NONE = "–";
/** Whether the reader has asked for counts and sizes that are not rounded. */
let wantsExact = false;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const mean = (numbers) => sum(numbers) / Math.max(1, numbers.length);
const greatest = (items, score) => items.reduce((best, item) => (score(item) > score(best) ? item : best), items[0]);

/** What has not been measured is `null`, and never passes for 0. */
const orNone = (format) => (number) => (number === null ? NONE : format(number));

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = (number) => Math.round(number).toLocaleString("en");
const count = orNone((number) => (wantsExact || number < 10_000 ? exact(number) : COMPACT.format(number)));
const rate = orNone((number) => (number > 0 && number < 10 ? number.toFixed(1) : count(number)));
const percent = orNone((share) => `${Math.round(share * 100)}%`);
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

const duration = orNone((millis) => {
  const units = [[31_557_600_000, "years"], [86_400_000, "days"], [3_600_000, "h"], [60_000, "min"], [500, "s"]];
  const [size, unit] = units.find(([size]) => Math.abs(millis) >= 2 * size) ?? [1, "ms"];
  const number = millis / (unit === "s" ? 1000 : size);
  return `${Math.abs(number) < 10 ? number.toFixed(1) : count(number)} ${unit}`;
});

const ago = (millis, now) => (now - millis < 1000 ? "just now" : `${duration(now - millis)} ago`);

const bytes = orNone((number) => {
  if (wantsExact) return `${exact(number)} B`;
  const rounded = Number(number.toPrecision(3));
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, rounded)) / 3));
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

/** A time, without the date if that is today's. A number that is no likely date stays a number. */
const moment = orNone((millis) => {
  if (millis < 1e11 || millis > 1e14) return exact(millis);
  const [day, time] = new Date(millis).toISOString().split(/[T.]/);
  return new Date().toISOString().startsWith(day) ? `${time} UTC` : `${day} ${time} UTC`;
});

