import pytest

from tests.helpers import metrics, mvpd, mvpd_process, read_csv


def test_jobs_are_ranked_by_the_training_side(manifest, tmp_path):
    outcome = mvpd(
        "train", "model.hidden=2,5,auto", "data.chunk_size=4,64", "-m", "--data", manifest, "--out", tmp_path
    )
    rows = read_csv(tmp_path / "sweep.csv")
    scores = [round(float(row["training_score"]), 9) for row in rows]
    assert outcome.status == 0 and [row["rank"] for row in rows] == list("123456")
    assert scores == sorted(scores, reverse=True) and len(set(scores)) > 1
    assert scores == pytest.approx([metrics(tmp_path / row["job"])["training"]["left_out"]["auc"] for row in rows])
    assert "Chunk size" in (tmp_path / "sweep.svg").read_text()


@pytest.mark.parametrize("launcher", ["null", "joblib", "submitit_local"])
def test_one_failing_job_does_not_end_the_others(launcher, manifest, tmp_path):
    chosen = [f"launcher={launcher}"] * (launcher != "null")
    outcome = mvpd_process(
        "train", "-m", "model.ridge=0", "model.hidden=500,10", *chosen, "--data", manifest, cwd=tmp_path
    )
    (table,) = tmp_path.glob("outputs/*/sweep.csv")
    done, failed = read_csv(table)
    assert outcome.status == 1 and "Traceback" not in outcome.err
    assert (done["model.hidden"], done["error"]) == ("10", "") and "more training rows" in failed["error"]
    assert (table.parent / done["job"] / "model.safetensors").exists()
