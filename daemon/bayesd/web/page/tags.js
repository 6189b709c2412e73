// What each of an alarm's tags means. The daemon decides which ones apply.

import { between, clock, percent } from "./format.js";

const MEANINGS = {
  no_data: () => "No current reading is relevant to it.",
  blocked: () => "It depends on the conflicting findings, so it neither raises nor clears.",
  pending: ({ due }, now) => `Raises in ${between(now, due)} if its condition lasts.`,
  paused: () => "A missing reading has paused its delay.",
  clearing: ({ due }, now) => `Below its threshold. Its delay ends in ${between(now, due)}.`,
  confirming: ({ active }) => `Due to ${active ? "clear" : "raise"}, once queued messages are read.`,
  held: ({ held, probability }) => `Rests on held findings: ${held.join(", ")}; ${percent(probability)} on what is left.`,
  degraded: () => "Current findings alone would not keep it active.",
  incomplete_window: ({ active }) => `It cannot ${active ? "clear" : "raise"} on a partly observed count or sum.`,
  neighbours_lost: () => "Not raised: it is at its threshold only because neighbours stopped reporting.",
  adopted: () => "Restored from its last event, with no reading since.",
  latched: () => "Its condition has passed. It clears once acknowledged.",
  acknowledged: () => "",
  suppressed: ({ suppressed_by: causes }) => `A consequence of ${causes.join(", ")}.`,
  cause_cleared: () => "It asks for no attention until it clears, or a reading confirms it.",
  shelved: ({ shelved_until: until }, now) => `Until ${clock(until, now, { seconds: false })}.`,
  closed: () => "Closed by an operator while its condition holds.",
};

export const formatEnum = (value) => value.replaceAll("_", " ");

export const hasTag = (alarm, ...tags) => tags.some((tag) => alarm.tags.includes(tag));

/** Returns the label and the meaning of each tag. */
export function describeTags(alarm, now) {
  return alarm.tags.map((tag) => [formatEnum(tag), MEANINGS[tag]?.(alarm, now) ?? ""]);
}
