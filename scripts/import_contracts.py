"""Contracts for import-linter, whose own ones list what is forbidden and so miss what is new."""

import re
import sys

from importlinter import Contract, ContractCheck, fields, output


class Listing(Contract):
    def check(self, graph, verbose):
        broken = [f"{importer} -> {imported}" for importer, imported in sorted(self.breaches(graph))]
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check):
        for line in check.metadata["broken"]:
            output.print_error(line)


class MayImport(Listing):
    """`package` imports only itself, the standard library and `only`. "*" is any outside library."""

    package = fields.StringField()
    only = fields.ListField(subfield=fields.StringField())

    def breaches(self, graph):
        for module in {self.package, *graph.find_descendants(self.package)}:
            for imported in graph.find_modules_directly_imported_by(module):
                if not self._allows(imported):
                    yield module, imported

    def _allows(self, module):
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names or (top != "longhold" and "*" in self.only):
            return True
        return any(f"{module}.".startswith(f"{name}.") for name in (self.package, *self.only))


class Strangers(Listing):
    """No family in `package` imports another, even indirectly. `a` and `a_b` are of the family `a`."""

    package = fields.StringField()
    families = fields.ListField(subfield=fields.StringField())

    def breaches(self, graph):
        family_of = {
            module: family
            for module in graph.find_descendants(self.package)
            for family in self.families
            if re.match(rf"{self.package}\.{family}($|[._])", module)
        }
        for module, family in family_of.items():
            for imported in graph.find_upstream_modules(module):
                if family_of.get(imported, family) != family:
                    yield module, imported
