#pragma once

#include <kpconv/array.hpp>
#include <kpconv/cloud.hpp>
#include <kpconv/context.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>
