// Each sensor's reading and its age.

import { h } from "./dom.js";
import { duration, reading } from "./format.js";
import { panel, tag } from "./parts.js";
import { formatEnum } from "./tags.js";

export function sensorsPanel({ sensors }) {
  return panel("sensors", "Sensors", h("table",
    h("thead", h("tr",
      h("th", "Sensor"), h("th", "Reading"), h("th.number", "Age"), h("th.number.wide", "Lapses at"),
      h("th.wide", "Evidence for"),
    )),
    h("tbody", sensors.map((sensor) =>
      h("tr", { key: sensor.sensor },
        h("td", sensor.sensor, " ", sensor.shared && tag("shared"), " ", sensor.derived && tag("derived")),
        h("td.reading", readingOf(sensor)),
        h("td.number", sensor.age_s === null ? "–" : duration(sensor.age_s)),
        h("td.number.faint.wide", lapse(sensor)),
        h("td.faint.wide", sensor.nodes.join(", ")),
      ),
    )),
  ));
}

function lapse({ derived, max_age_s: age }) {
  return derived ? "–" : age === null ? "never" : duration(age);
}

function readingOf({ reading: value, last_reading: last, status, reason }) {
  if (value !== null) return h("b", reading(value));
  return [
    tag(formatEnum(status), status === "lost" && "unusual"),
    last !== null && h("span.faint", " was ", h("bdi", reading(last))),
    h("span.note", reason),
  ];
}
