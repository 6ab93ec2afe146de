@echo off
rem Usage, from run.cmd and test.cmd: setup.cmd [EXTRA]. Reinstalls only when pyproject.toml has changed.
for %%F in ("%~dp0..") do set "root=%%~fF"
set "venv=%root%\.venv"
set "installed_pyproject=%venv%\installed-%1"
set "requirement=%root%"
if not "%1"=="" set "requirement=%root%[%1]"
if not exist "%installed_pyproject%" goto install
fc /b "%root%\pyproject.toml" "%installed_pyproject%" >nul
if not errorlevel 1 exit /b 0

:install
echo Installing vqlive in "%venv%" 1>&2
call :create_venv
if errorlevel 1 exit /b 2
"%venv%\Scripts\python.exe" -m pip install --quiet --disable-pip-version-check --editable "%requirement%" 1>&2
if errorlevel 1 exit /b 2
copy /y "%root%\pyproject.toml" "%installed_pyproject%" >nul
exit /b 0

rem Creates the venv, unless it exists and its Python can run vqlive.
:create_venv
call :check_venv "%venv%"
if not errorlevel 1 exit /b 0
set "selected_python="
for %%P in ("py -3" "python" "py -3.14" "py -3.13" "py -3.12" "py -3.11") do call :select_python %%P
if not defined selected_python goto report_no_python
call %selected_python% -m venv --clear "%venv%"
exit /b %errorlevel%

:report_no_python
echo vqlive needs a network connection and a Python that has an onnxruntime wheel. 1>&2
echo Install the 64-bit Python 3.11, 3.12 or 3.13, from python.org. 1>&2
exit /b 2

rem Sets selected_python to the command in the argument, if it is the first that can run vqlive.
:select_python
if defined selected_python exit /b 0
set "probe_venv=%TEMP%\vqlive-probe-%RANDOM%"
call %~1 -m venv "%probe_venv%" >nul 2>nul
call :check_venv "%probe_venv%"
if not errorlevel 1 set "selected_python=%~1"
if exist "%probe_venv%" rmdir /s /q "%probe_venv%"
exit /b 0

rem Succeeds if the venv in the argument can run vqlive. onnxruntime has no source distribution,
rem and which Python versions have a wheel depends on the system and on the date, so this asks pip.
:check_venv
if not exist "%~1\Scripts\python.exe" exit /b 1
"%~1\Scripts\python.exe" -c "import sys; sys.exit(sys.version_info < (3, 11))"
if errorlevel 1 exit /b 1
"%~1\Scripts\python.exe" -m pip install --quiet --disable-pip-version-check --dry-run --no-deps onnxruntime 1>&2
exit /b %errorlevel%
