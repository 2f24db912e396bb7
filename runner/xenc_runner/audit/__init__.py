"""Properties of a whole model, which need no row.

In the order of the work:

- `pairing` lays two models, or two copies of one, over joint features, as a `pair.Pair`.
- `properties` turns a property into obligations: `policy` has those of `then`, `classes` those
  about two predictions, and `gaps` those about two scores.
- `branching` proves or refutes an obligation by splitting the region. Most boxes are closed by one
  question about a `difference`, an ensemble that bounds the change of score.
- `auditor` makes the record, and `exporting` the solver files.

The words that these modules share:

- A *side* is one model of a pair. A *joint* point or box gives each side an input of its own.
- A *twin* is the second copy of a feature in which the two sides may differ.
- A *ladder* lists a twinned feature's cells from low to high, for a property about raising it.
- The sides *part* where their trees stop taking the same path to equal leaves.
- A *crossing* is one way for the two predictions to differ.
"""
