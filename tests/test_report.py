import html
import re

import matplotlib.pyplot as plt

import sysid_subspace as sid


def test_the_page_is_whole_and_its_code_loads_the_model(fitted, tmp_path):
    model, data = fitted
    model.save(tmp_path / "it's.json")
    sid.write_report(model, data, tmp_path / "page.html", model_path=tmp_path / "it's.json")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    order = [
        model.verdict(),
        "With 95% intervals",
        "The record<",
        "Free run against",
        "Static curve",
        "Step and frequency responses",
        "Residuals",
        "f against rho",
        "Equations",
        "Evidence",
        "sid.load",
    ]
    assert [page.index(part) for part in order] == sorted(page.index(part) for part in order)
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert not plt.get_fignums()
    names = {}
    exec(html.unescape(re.findall(r"<pre>(.*?)</pre>", page, re.S)[-1]), names)
    assert names["local"].nstates == names["plant"].nstates == len(model.system.states)


def test_names_stay_text(tanh_data, tmp_path):
    data = sid.Data(tanh_data.u, tanh_data.y, 0.1, "<script>a</script>", r"$\bad{$ {{7*7}}")[:300]
    sid.write_report(sid.identify(data), data, tmp_path / "page.html", title="<b>&</b>.csv")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert not re.search("<script|<b>", page)
    for text in ("&lt;script&gt;", "{{7*7}}", "Pointwise check"):
        assert text in page
