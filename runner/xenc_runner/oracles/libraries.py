"""Command lines for solvers that are Python libraries. Each reads with its own parser."""

import sys


def cvc5(path: str) -> None:
    import cvc5

    terms = cvc5.TermManager()
    solver, symbols = cvc5.Solver(terms), cvc5.SymbolManager(terms)
    for option in ("incremental", "strict-parsing"):
        solver.setOption(option, "true")
    parser = cvc5.InputParser(solver, symbols)
    parser.setFileInput(cvc5.InputLanguage.SMT_LIB_2_6, path)
    while not (command := parser.nextCommand()).isNull():
        print(command.invoke(solver, symbols), end="", flush=True)


def highs(path: str) -> None:
    import highspy

    solver = highspy.Highs()
    for option in (("output_flag", False), ("threads", 1), ("mip_rel_gap", 0.0)):
        solver.setOptionValue(*option)
    if solver.readModel(path) == highspy.HighsStatus.kError:
        sys.exit("HiGHS cannot read the file")
    solver.run()
    status = solver.modelStatusToString(solver.getModelStatus())
    print(f"objective {solver.getObjectiveValue()!r}" if status == "Optimal" else status)


def scip(path: str) -> None:
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(path)
    model.optimize()
    print(
        f"objective {model.getObjVal()!r}" if model.getStatus() == "optimal" else model.getStatus()
    )


def rc2(path: str) -> None:
    from pysat.examples.rc2 import RC2Stratified
    from pysat.formula import WCNF

    with RC2Stratified(WCNF(from_file=path), adapt=True, exhaust=True, minz=True) as solver:
        print(
            "s UNSATISFIABLE" if solver.compute() is None else f"o {solver.cost}\ns OPTIMUM FOUND"
        )


if __name__ == "__main__":
    {"cvc5": cvc5, "highs": highs, "scip": scip, "rc2": rc2}[sys.argv[1]](sys.argv[2])
