#!/usr/bin/env node
// aedes with its default options, on loopback. The only argument is the port.
import { createServer } from "node:net";
import { Aedes } from "aedes";

const broker = await Aedes.createBroker();
createServer(broker.handle).listen(Number(process.argv[2]), "127.0.0.1", () => console.log("aedes is listening"));
