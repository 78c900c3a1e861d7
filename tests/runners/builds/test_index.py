from zoowatch.runners.builds.packages.index import uv_settings


def environ(tmp_path, config="", **variables):
    (tmp_path / "pip.conf").write_text(config)
    return {"HOME": str(tmp_path), "PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), **variables}


def test_pips_file_reaches_uv(tmp_path):
    config = f"""
[global]
index-url = https://mirror.example/simple
extra_index_url = https://a.example
    https://b.example
[install]
find-links = {tmp_path} {tmp_path}/absent
"""
    settings, flags = uv_settings(environ(tmp_path, config))
    assert settings["UV_DEFAULT_INDEX"] == "https://mirror.example/simple"
    assert settings["UV_INDEX"] == "https://a.example https://b.example"
    assert settings["UV_FIND_LINKS"] == str(tmp_path)
    assert flags == []


def test_pips_variables_win_over_its_file_and_uvs_over_both(tmp_path):
    base = environ(
        tmp_path, "[global]\nindex-url = file", PIP_INDEX_URL="variable", PIP_NO_INDEX="1"
    )
    assert uv_settings(base)[0]["UV_DEFAULT_INDEX"] == "variable"
    assert uv_settings(base)[1] == ["--no-index"]
    settings, flags = uv_settings(base | {"UV_INDEX_URL": "uv's own"})
    assert "UV_DEFAULT_INDEX" not in settings and flags == []
