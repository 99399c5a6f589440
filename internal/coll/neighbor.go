package coll

import "github.com/sluice-mpi/sluice/internal/p2p/engine"

// neighborExchange starts every transfer at once: no order of the edges is known to suit both ends.
// Edges between the same two ranks match in the order in which they are started.
var neighborExchange = algorithm{
	name: "neighbor",
	build: func(b *builder) {
		for i := range b.neighbors.Sources {
			if b.neighbors.Cartesian {
				i ^= 1
			}
			if source := b.neighbors.Sources[i]; source != engine.ProcNull {
				b.recv(source, b.blockFrom(i))
			}
		}
		for i, destination := range b.neighbors.Destinations {
			if destination != engine.ProcNull {
				b.send(destination, b.blockFor(i))
			}
		}
	},
}
