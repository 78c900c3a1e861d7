from zoowatch.runners.host.pass_log import PassLog, PassRules
from zoowatch.zoo.records.manifests import built_in_manifests
from zoowatch_probe.protocol import PassBegan, PassEnded

TVM = built_in_manifests()["tvm"]
OK, BAD = {"relax": ""}, {"relax": "Var x is not defined."}


class Script:
    def __init__(self, usual=()):
        self.log, self.time = (
            PassLog(PassRules(usual, TVM.inference_passes, TVM.container_passes)),
            0.0,
        )

    def begin(self, name, checks):
        self.time += 1
        self.log.begin(PassBegan(name, (self.time, self.time), checks), "codegen", 0)
        return self

    def end(self, checks):
        self.time += 1
        self.log.end(PassEnded((self.time, self.time), checks, None))
        return self

    def run(self, name, before, after):
        return self.begin(name, before).end(after)

    @property
    def blamed(self):
        fault = self.log.to_blame()
        return fault and fault["pass_name"]


def test_self_time_leaves_out_nested_passes():
    script = Script().begin("outer", OK).run("inner", OK, OK).end(OK)
    assert [(run.wall_ms, run.self_cpu_ms) for run in script.log.runs] == [
        (3000, 2000),
        (1000, 1000),
    ]


def test_neither_the_sequence_around_a_faulty_pass_nor_a_later_pass_is_blamed():
    script = Script().begin("sequential", OK).run("Maker", OK, BAD).run("Later", BAD, BAD).end(BAD)
    assert script.begin("Tripper", BAD).blamed == "Maker"
    assert [fault["pass_name"] for fault in script.log.faults()] == ["Maker"]


def test_a_clean_module_inside_a_later_pass_does_not_move_the_blame():
    script = Script().run("Maker", OK, BAD).begin("Fold", BAD).run("Helper", OK, OK)
    assert script.blamed == "Maker"
    assert script.end(BAD).blamed == "Maker"


def test_a_fault_in_a_passing_module_of_a_pass_is_not_blamed_for_later_failures():
    script = Script().begin("Fold", OK).run("Lower", {"tir": ""}, {"tir": "broken"}).end(OK)
    assert script.blamed is None


def test_what_a_pass_hands_to_a_helper_and_then_mends_is_no_warning():
    assert Script().begin("Outer", OK).run("Normalize", BAD, OK).end(OK).log.faults() == []


def test_a_relax_fault_stands_while_only_tir_is_lowered():
    assert Script().run("Maker", OK, BAD).run("Lower", {"tir": ""}, {"tir": ""}).blamed == "Maker"


def test_a_fault_that_known_good_models_share_is_shown_but_never_blamed():
    script = Script(usual=["Var other is not defined."]).run("Maker", OK, BAD)
    assert script.blamed is None
    assert [fault["usual"] for fault in script.log.faults()] == [True]


def test_what_was_not_checked_is_not_ok():
    script = Script().run("A", {}, {"relax": "", "tir": None}).run("B", {}, {})
    assert [run.verdict for run in script.log.runs] == ["unchecked", "unchecked"]
