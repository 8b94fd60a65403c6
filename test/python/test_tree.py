"""`cf.tree`."""

import collections
import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cofactor as cf
from cofactor.tree import TreeDef


@dataclasses.dataclass
class Person:
    age: float
    name: str
    badge: object = None


cf.tree.register_dataclass(Person, static=("name", "badge"))
Point = collections.namedtuple("Point", "x y")


class Box:
    def __init__(self, content, label):
        self.content, self.label = content, label


cf.tree.register(Box, lambda box: ([box.content], box.label), lambda label, children: Box(children[0], label))


def test_every_container_comes_back():
    tree = {"b": (1, [2, None]), "a": Point(3, "text"), "c": Person(4, "ann"), "d": {5: 6}}
    leaves, treedef = cf.tree.flatten(tree)
    assert leaves == [1, 2, 3, 4, 6]
    for copy in (treedef, pickle.loads(pickle.dumps(treedef))):
        assert copy == treedef and hash(copy) == hash(treedef)
        assert copy.unflatten(leaves) == tree
        assert type(copy.unflatten(leaves)["a"]) is Point
    box = cf.tree.map(lambda a, b: a + b, Box(1, ("k", 2)), Box(2, ("k", 2)))
    assert (box.content, box.label) == (3, ("k", 2))


def test_edits():
    leaves, treedef = cf.tree.flatten(Person(30, "ann"))
    assert treedef.with_metadata(name="other").unflatten(leaves) == Person(30, "other")
    assert treedef.with_metadata(name="other") != treedef
    assert treedef.leaf_to_metadata("age", 1).unflatten([]) == Person(1, "ann")
    assert treedef.metadata_to_leaf("name").leaf_paths() == ["age", "name"]
    assert treedef.map_metadata(lambda path, value: path).unflatten([1]) == Person(1, "name", "badge")
    built = TreeDef.dict({"w": TreeDef.leaf(), "rest": TreeDef.list([])})
    edited = built.insert("rest.0", TreeDef.leaf()).rename("w", "v").insert("n", TreeDef.metadata(3))
    assert edited.unflatten("ab") == {"v": "a", "rest": ["b"], "n": 3}
    assert edited.remove("n").replace(("rest", 0), TreeDef.none()).unflatten("a") == {"v": "a", "rest": [None]}
    assert TreeDef.deserialize(edited.serialize()) == edited == TreeDef.parse(repr(edited))
    assert "rest" in built.mismatch(built.insert("rest.0", TreeDef.leaf()))
    point = treedef.remove("badge").rename("age", "x").rename("name", "y").with_type((), Point)
    assert point.unflatten([1]) == Point(1, "ann")


@pytest.mark.parametrize("badges", [(np.arange(2), np.arange(3.0)), (np.array(["a"]), np.array(["b"])), ([1], [2])])
def test_stacking_keeps_static_fields(badges):
    people = [Person(30.0, "ann", badges[0]), Person(40.0, "bob", badges[1])]
    stacked = cf.tree.stack(people)
    assert_array_equal(stacked.age, [30, 40])
    assert stacked.name == ["ann", "bob"]
    for twice in cf.tree.unstack(pickle.loads(pickle.dumps(cf.tree.stack([stacked, stacked])))):
        for got, wanted in zip(cf.tree.unstack(twice), people, strict=True):
            assert (got.age, got.name, type(got.badge)) == (wanted.age, wanted.name, type(wanted.badge))
            assert_array_equal(got.badge, wanted.badge, strict=True)


def test_a_stack_goes_through_vmap():
    stacked = cf.tree.stack([Person(30.0, "ann"), Person(40.0, "bob")])
    older = cf.jit(cf.vmap(lambda person: dataclasses.replace(person, age=person.age + 1)))(stacked)
    assert cf.tree.unstack(older) == [Person(31, "ann"), Person(41, "bob")]


def test_misuse():
    with pytest.raises(cf.Error, match="name"):
        cf.tree.stack([Person(1, "ann"), Person(2, "bob")], "require_equal")
    with pytest.raises(cf.Error, match="shapes"):
        cf.tree.stack([np.ones(2), np.ones(3)])
    with pytest.raises(cf.Error, match="`a` is a stack of 2, but `b` is a stack of 3"):
        cf.tree.unstack({"a": np.ones(2), "b": np.ones(3)})
    with pytest.raises(cf.Error, match="`b` is a scalar"):
        cf.tree.unstack({"a": np.ones(2), "b": 1.0})
    with pytest.raises(cf.Error, match="2 leaves"):
        cf.tree.structure((1, 2)).unflatten([1])
    with pytest.raises(cf.Error, match="no field `height`"):
        cf.tree.register_dataclass(Person, static=("height",))
    cycle = []
    cycle.append(cycle)
    with pytest.raises(cf.Error, match="holds itself"):
        cf.tree.flatten(cycle)


def test_post_init_runs_once():
    @dataclasses.dataclass
    class Doubled:
        s: float
        by: dataclasses.InitVar[float]
        t: float = dataclasses.field(init=False)

        def __post_init__(self, by):
            assert self.s > 0
            self.s *= by
            self.t = self.s + 1

    q = Doubled(1.0, 2)
    assert cf.tree.map(lambda v: v, q) == q and cf.jit(lambda q: q.t)(q) == 3
    q.extra = 1
    with pytest.raises(cf.Error, match="`Doubled.extra` is no field"):
        cf.tree.flatten(q)


def test_keys_of_any_class_are_structure():
    assert_array_equal(cf.tree.stack([{1: 1.0, 2.5: 2.0}, {1: 10.0, 2.5: 20.0}])[2.5], [2, 20])
    assert cf.grad(lambda d: d[1] * d[2.5])({1: 3.0, 2.5: 4.0}) == {1: 4, 2.5: 3}
    with pytest.raises(cf.Error):
        cf.tree.stack([{1: 1.0, 2: 2.0}, {2: 20.0, 1: 10.0}])


def test_static_fields_are_inherited():
    base = cf.tree.register_dataclass(dataclasses.make_dataclass("Base", ["n"]), static="n")
    assert cf.tree.leaves(dataclasses.make_dataclass("Derived", ["x"], bases=(base,))(3, 1.0)) == [1.0]
