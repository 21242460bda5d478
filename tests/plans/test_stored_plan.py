import pytest

from tests.released import record
from vsray import UserError
from vsray.network.panel import index_of
from vsray.plans.stored_plan import StoredPlan
from vsray.store.root import Store


@pytest.mark.parametrize(
    ("release", "names"), [("0.1.0", ["plan"]), ("0.2.0", ["plan", "tuned", "refit"])]
)
def test_every_released_kind_of_plan_opens(tmp_path, release, names):
    record.unpack(release, tmp_path)
    store = Store.open(tmp_path / "store")
    for name in names:
        plan = StoredPlan.open(store, name, "monitor")
        assert (plan.kept, plan.retired) == (["s00", "s01", "s02"], ["s03", "s04", "s05"])
        assert list(plan.sensors.index) == list(index_of(plan.predictor.targets))
        assert plan.sensors["last_measured"].max() == plan.subject.last[:10]
        assert (plan.learned is None) == (plan.refit_of is None) == (name != "refit")
    with pytest.raises(UserError, match=r"estimate run\. monitor needs a plan"):
        StoredPlan.open(store, "backup", "monitor")
